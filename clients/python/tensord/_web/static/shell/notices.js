// Whole pages for when there is nothing to show.
import { el } from "./dom.js";

const PYTHON = `import tensord

td = tensord.connect()
with td.run("first", attrs={"lr": 0.01}) as run:
    for step in range(100):
        run.log({"loss": 1 / (step + 1)}, step=step)`;

function notice(title, ...body) {
  return { node: el("section.notice", {}, el("h2", {}, title), ...body), update() {} };
}

const example = (caption, code) => [el("h3", {}, caption), el("pre", { tabIndex: 0 }, code)];

export const welcome = () =>
  notice(
    "No runs yet",
    el("p", {}, "Log a value, and its chart appears here by itself."),
    ...example("From Python", PYTHON),
    ...example("From a shell", "tensorctl log first loss=0.5"),
    ...example("From TensorBoard logs", "tensorctl import runs/ --run old"),
    el(
      "p",
      {},
      "Tensors that belong to no run are under ",
      el("a", { href: "#view=buffers" }, "Buffers"),
      ".",
    ),
  );

export const locked = () =>
  notice(
    "This page needs its token",
    el("p", {}, "Open the whole link that this command printed. Each start makes a new one."),
    el("pre", {}, "tensorctl web"),
  );
