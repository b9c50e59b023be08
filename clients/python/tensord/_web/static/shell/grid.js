// A grid of cards that grows as it is scrolled, and tells each card whether it is on screen.
import { el, keyedList, setText } from "./dom.js";
import { clamp } from "./format.js";

const PAGE = 36;

/** `create(key)` gives `{node, update, destroy?}`; `update` runs only while the card is in view. */
export function cardGrid(create) {
  let keys = [];
  let limit = PAGE;
  const cards = el("div.cards");
  const note = el("p.note");
  const end = el("div");

  const showCards = keyedList(cards, (key) => {
    const card = create(key);
    let visible = false;
    const update = () => visible && card.update();
    const observer = new IntersectionObserver((entries) => {
      visible = entries.at(-1).isIntersecting;
      update();
    });
    observer.observe(card.node);
    const destroy = () => {
      observer.disconnect();
      card.destroy?.();
    };
    return { node: card.node, update, destroy };
  });

  const endObserver = new IntersectionObserver(
    (entries) => {
      if (!entries.at(-1).isIntersecting || limit >= keys.length) return;
      limit += PAGE;
      showCards(keys.slice(0, limit));
      // Observing anew reports again, in case the end is still in view.
      endObserver.unobserve(end);
      endObserver.observe(end);
    },
    { rootMargin: "200px" },
  );
  endObserver.observe(end);

  return {
    node: el("div", {}, cards, note, end),
    show(wanted, whenEmpty) {
      keys = wanted;
      limit = clamp(limit, PAGE, keys.length);
      showCards(keys.slice(0, limit));
      setText(note, whenEmpty);
      note.hidden = keys.length > 0;
    },
    destroy() {
      endObserver.disconnect();
      showCards([]);
    },
  };
}
