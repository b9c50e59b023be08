// Images, sounds, videos and other files. Each comes whole, as a data URL.
import { el, nameNode } from "../shell/dom.js";
import { bytes } from "../shell/format.js";

const saver = ({ url, size }, why) =>
  el("p.muted", {}, `${why} `, el("a", { href: url, download: "" }, `Save ${bytes(size)}`));

function enlarge({ url, caption }) {
  const image = el("img", { src: url, alt: caption || "A logged image" });
  image.onload = () => image.classList.toggle("enlarged", isEnlarged(image));
  const close = el("button.icon", { "aria-label": "Close" }, "✕");
  const dialog = el("dialog.viewer", {}, close, image, nameNode(caption, "p"));
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

const isEnlarged = (image) =>
  image.naturalWidth < image.width && image.naturalHeight < image.height;

function imageFigure(file, frame) {
  const image = el("img", { src: file.url, alt: file.caption || "A logged image" });
  const node = el("button.image", { title: "Enlarge", onclick: () => enlarge(file) }, image);
  image.onerror = () => node.replaceWith(saver(file, "These bytes are not a whole image."));
  image.onload = () => {
    frame.caption(`${image.naturalWidth} × ${image.naturalHeight} pixels`);
    image.classList.toggle("enlarged", isEnlarged(image));
  };
  return { node };
}

function playerFigure(file) {
  const node = el(file.kind, { src: file.url, controls: true, preload: "metadata" });
  node.onerror = () => node.replaceWith(saver(file, "This browser cannot play it."));
  return { node };
}

export const FILE_KINDS = {
  image: imageFigure,
  audio: playerFigure,
  video: playerFigure,
  file: (file) => ({ node: saver(file, "A file of no known type.") }),
};
