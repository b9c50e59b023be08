// The table of buffers and accumulators.
import * as api from "../shell/api.js";
import { catalog, runOf } from "../shell/catalog.js";
import { searchBox, switchBox, toolbar } from "../shell/controls.js";
import { el, keyedList, nameNode, scrollingTable, setCells, setText } from "../shell/dom.js";
import { containsExactly } from "../shell/filter.js";
import { bytes, moment, whole } from "../shell/format.js";
import { paced } from "../shell/pace.js";
import * as state from "../shell/state.js";

const PAGE = 200;
const HEADINGS = ["Name", "Kind", "Spec", "Size", "Memory", "Disk", "Updated"];
const HOW_TO =
  'No buffers yet. Make one with td.append("points", [1.0, 2.0]), or: tensorctl append points "[1.0, 2.0]"';

export const kindOf = (info) => (info.op ? `${info.op} accumulator` : info.kind);

function bufferRow(name, infos) {
  const link = nameNode(name, "a");
  const node = el("tr", {}, el("th", { scope: "row" }, link));
  const update = () => {
    const info = infos().get(name);
    link.href = state.link({ buffer: name, at: "", row: "", column: "" });
    const cells = [
      { text: kindOf(info) },
      { text: info.spec, className: "code" },
      { text: whole(info.size), className: "number" },
      { text: bytes(info.memory ?? info.bytes), className: "number" },
      { text: info.disk ? bytes(info.disk) : "", className: "number" },
      { text: moment(info.updated), className: "muted" },
    ];
    setCells(node, cells, { skip: 1 });
  };
  return { node, update };
}

export function bufferList() {
  let listed = { signature: "", infos: new Map(), after: null };
  let limit = PAGE;
  const stale = new Set();
  const tools = toolbar(
    searchBox("names", "Filter by name"),
    switchBox("metrics", "Include metrics"),
  );
  const body = el("tbody");
  const showRows = keyedList(body, (name) => bufferRow(name, () => listed.infos));
  const headings = HEADINGS.map((text) =>
    el(["Size", "Memory", "Disk"].includes(text) ? "th.number" : "th", {}, text),
  );
  const table = scrollingTable("buffers", el("tr", {}, ...headings), body);
  table.hidden = true;
  const note = el("p.note", { hidden: true });
  const more = el("button", { hidden: true, onclick: () => load((limit += PAGE)) }, "More buffers");

  async function readPages(query, into) {
    do {
      const page = await api.get("buffers", { ...query, after: into.after });
      for (const info of page.buffers) into.infos.set(info.name, info);
      into.after = page.after;
    } while (into.after !== null && into.infos.size < limit);
    return into;
  }

  async function refresh({ filter, metrics }) {
    const belongs = (name) =>
      containsExactly(name, filter) &&
      (listed.after === null || name <= listed.after) &&
      (metrics || runOf(name) === null);
    const names = [...stale].filter(belongs);
    stale.clear();
    if (names.length > PAGE) listed.signature = "";
    if (names.length > PAGE || names.length === 0) return;
    const found = await api.get("named-buffers", { name: names });
    for (const name of names) listed.infos.delete(name);
    for (const info of found)
      if (metrics || info.kind !== "metric") listed.infos.set(info.name, info);
  }

  const load = paced(async () => {
    const query = { filter: state.get("names"), metrics: state.get("metrics") || null };
    const signature = JSON.stringify([query, catalog.epoch]);
    let message = query.filter ? "No name matches the filter." : HOW_TO;
    let failed = false;
    try {
      await refresh(query);
      if (signature !== listed.signature)
        listed = await readPages(query, { signature, infos: new Map(), after: null });
      else if (listed.after !== null && listed.infos.size < limit) await readPages(query, listed);
    } catch (error) {
      [message, failed] = [error.message, true];
      api.retryAfter(error, () => (listed.signature = ""));
    }
    showRows([...listed.infos.keys()].sort().slice(0, limit));
    setText(note, message);
    table.hidden = listed.infos.size === 0;
    note.hidden = !table.hidden && !failed;
    more.hidden = listed.after === null && listed.infos.size <= limit;
  });

  function update(names) {
    for (const name of names) stale.add(name);
    tools.update();
    load();
  }

  return {
    node: el("div.content.fill", {}, tools.node, table, note, el("div.pager", {}, more)),
    update,
  };
}
