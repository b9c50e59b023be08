// The Buffers view: the list, or the one buffer that the URL names.
import { el, keyedList } from "../shell/dom.js";
import * as state from "../shell/state.js";
import { bufferDetail } from "./detail.js";
import { bufferList } from "./list.js";

export function mount() {
  let changed = [];
  const node = el("div");
  const show = keyedList(node, (name) => {
    const part = name ? bufferDetail(name) : bufferList();
    return { ...part, update: () => part.update(changed) };
  });
  const update = (names) => {
    changed = names;
    show([state.get("buffer")]);
  };
  return { node, update, destroy: () => show([]) };
}
