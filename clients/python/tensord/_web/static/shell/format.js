// Numbers, sizes and times as people read them.

const LONGEST_BRIEF = 36;

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** Remarks on one line, without those that are false or empty. */
export const joined = (texts) => texts.filter(Boolean).join(" · ");

/** Also takes the strings in which the server sends NaN, the infinities and huge integers. */
export function number(given, digits = 4) {
  const value = Number(given);
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  if (Number.isInteger(value) && size < 1e9) return String(value);
  if (size >= 1e-4 && size < 1e6) {
    return String(Number(size >= 10 ** digits ? value.toFixed(0) : value.toPrecision(digits)));
  }
  return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

/** Only what is not an integer is rounded. */
export const rounded = (value, digits) =>
  Number.isSafeInteger(value) ? String(value) : number(value, digits);

/** A number or BigInt for what the server means as a number, and otherwise null. */
export function asNumber(value) {
  if (typeof value !== "string") return typeof value === "number" ? value : null;
  if (/^-?[1-9]\d{15,}$/.test(value)) return BigInt(value);
  return /^(-?Infinity|NaN)$/.test(value) ? Number(value) : null;
}

/** Long text loses its middle, since it is often the end that tells two apart. */
export function brief(text) {
  if (text.length <= LONGEST_BRIEF) return text;
  const letters = [...text];
  return `${letters.slice(0, 12).join("")}…${letters
    .slice(12)
    .slice(13 - LONGEST_BRIEF)
    .join("")}`;
}

export const whole = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");

export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  return `${number(size / 1024 ** power, power ? 3 : 4)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 0) return `-${duration(-seconds)}`;
  if (seconds < 60) return `${Number(seconds.toPrecision(4))}s`;
  let rest = Math.round(seconds * 10) / 10;
  const parts = Object.entries({ d: 86400, h: 3600, m: 60 }).map(([unit, size]) => {
    const n = Math.floor(rest / size);
    rest -= n * size;
    return n ? `${n}${unit}` : "";
  });
  return parts.join("") + (rest >= 0.05 ? `${Number(rest.toFixed(1))}s` : "");
}

/** Local time, in an order that sorts. */
export function moment(seconds) {
  return new Date(seconds * 1000).toLocaleString("sv");
}

/** Gives `text` if it tells these values apart, and else `exact`. */
export const telling = (text, values) =>
  new Set(values.map((value) => text(value))).size < new Set(values.map(exact)).size ? exact : text;

/** Any value that the server sends, with every digit. */
export const exact = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const attr = (value) => (typeof value === "number" ? rounded(value, 6) : exact(value));
