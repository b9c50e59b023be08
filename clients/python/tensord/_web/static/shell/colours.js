// Gives each run or group a colour, which the browser remembers.

// Mid-tones, which read on both backgrounds.
export const PALETTE = [
  "#3b78f0",
  "#f0762b",
  "#14a57a",
  "#e0448f",
  "#9467e8",
  "#d4a106",
  "#18aed1",
  "#e5484d",
  "#7fae1b",
  "#a3785a",
];

const MOST_REMEMBERED = 500;
// Its multiples stay far apart, however many are taken.
const GOLDEN = 0.618034;

const modulo = (n, size) => ((n % size) + size) % size;

/** A lighter or darker colour for each whole number, and the same one for 0. */
export function shade(colour, n) {
  const amount = 0.5 - modulo(n * GOLDEN + 0.5, 1);
  return colour.replace(/\w\w/g, (hex) => {
    const level = parseInt(hex, 16);
    const moved = level + amount * (amount < 0 ? 0.7 * level : 1.2 * (255 - level));
    return Math.round(moved).toString(16).padStart(2, "0");
  });
}

/** The palette, and then its shades. */
export const colourAt = (n) =>
  shade(PALETTE[modulo(n, PALETTE.length)], Math.floor(n / PALETTE.length));

let slots = new Map();

/** Maps each name to the colour that it had last, unless another of them has had it since. */
export function assignColours(names) {
  const stored = localStorage.getItem("colours");
  // Newest first, and this tab's own before another's.
  const known = [...slots, ...JSON.parse(stored ?? "[]")];
  // While the palette suffices, two shades of one colour count as the same.
  const look = (slot) => (names.size <= PALETTE.length ? slot % PALETTE.length : slot);
  const used = new Set(known.map(([, slot]) => look(slot)));
  const all = Array.from({ length: Math.max(PALETTE.length, names.size) }, (_, slot) => slot);
  const taken = new Set();
  slots = new Map();
  const give = (name, slot) => {
    if (!names.has(name) || slots.has(name) || taken.has(look(slot))) return;
    slots.set(name, slot);
    taken.add(look(slot));
  };
  for (const [name, slot] of known) give(name, slot);
  // A newcomer takes the colour that has been out of use for longest.
  const spare = [...all.filter((slot) => !used.has(slot)), ...[...used].reverse()];
  for (const name of names) for (const slot of spare) give(name, slot);

  const others = new Map(known.filter(([name]) => !slots.has(name)));
  const text = JSON.stringify([...slots, ...others].slice(0, MOST_REMEMBERED));
  if (text !== stored) localStorage.setItem("colours", text);
  return new Map([...slots].map(([name, slot]) => [name, colourAt(slot)]));
}
