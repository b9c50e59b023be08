// The table that sorts, filters and groups runs, and picks those to compare.
import { groupChoice, runSearchBox, searchBox, toolbar } from "../shell/controls.js";
import { downloadCsv } from "../shell/csv.js";
import { el, keyedList, scrollingTable, setText } from "../shell/dom.js";
import { clamp, count, joined, whole } from "../shell/format.js";
import { groupKeys, groupsOf } from "../shell/groups.js";
import * as chosen from "../shell/selection.js";
import * as state from "../shell/state.js";
import { groupRecords, runRecords, summaryOf } from "./cells.js";
import { columnOf, columnsOf, NAME, sortedBy, titleOf, valueChoice } from "./columns.js";
import { groupRow, headingCell, isUnfolded, runRow } from "./rows.js";

const PAGE = 50;
const MOST_OF_A_KIND = 30;
const NAME_AND_METRICS_PIXELS = 620;
const COLUMN_PIXELS = 120;

/** The runs that match, and their groups or null, in the order of the table. */
function ranked() {
  const column = columnOf(state.get("sort"));
  const direction = state.get("descending") ? -1 : 1;
  const { matching } = chosen.selection();
  const runs = column ? sortedBy(matching, column.valueOf, direction) : matching;
  if (groupKeys().length === 0) return { runs, groups: null };
  const valueOf = (group) => (column === NAME ? group.label : summaryOf(group, column).value);
  const groups = column ? sortedBy(groupsOf(runs), valueOf, direction) : groupsOf(runs);
  return { runs: groups.flatMap((group) => group.runs), groups };
}

function save() {
  const { runs, groups } = ranked();
  const { columns } = columnsOf(runs, state.get("columns"));
  if (groups) downloadCsv("groups.csv", groupRecords(groups, columns));
  else downloadCsv("runs.csv", runRecords(runs, [NAME, ...columns]));
}

function actions() {
  const tickTop = () => chosen.pick(chosen.firstOf(ranked().runs).map((run) => run.name));
  const ticks = el(
    "div.segments",
    {},
    el("button", { onclick: tickTop }, `Tick top ${chosen.SHOWN_BY_DEFAULT}`),
    el("button", { onclick: () => chosen.pick([]) }, "Untick all"),
  );
  const csv = el("button", { onclick: save, title: "Download the whole table" }, "CSV");
  const compare = el("a.button.primary");
  const update = () => {
    setText(compare, `Compare ${count(chosen.selection().shown.length, "run")}`);
    compare.href = state.link({ view: "" });
  };
  return { node: el("div.push", {}, csv, ticks, compare), update };
}

/** `cut(items)` gives the page of them that is chosen. */
function pager() {
  let page = 0;
  const turn = (by) => () => state.set({ page: page + by || "" });
  const previous = el("button", { onclick: turn(-1) }, "Previous");
  const next = el("button", { onclick: turn(1) }, "Next");
  const place = el("span.muted");
  const turner = el("div.pager", {}, previous, place, next);

  function cut(items) {
    const pages = Math.ceil(items.length / PAGE);
    page = clamp(parseInt(state.get("page")) || 0, 0, pages - 1);
    setText(place, `Page ${whole(page + 1)} of ${whole(pages)}`);
    previous.disabled = page === 0;
    next.disabled = page >= pages - 1;
    turner.hidden = pages <= 1;
    return items.slice(page * PAGE, (page + 1) * PAGE);
  }

  return { node: turner, cut };
}

export function runTable() {
  let columns = [];
  let rows = new Map();
  const summary = el("span.muted");
  const tools = toolbar(
    runSearchBox(),
    searchBox("columns", "Filter columns"),
    groupChoice(),
    valueChoice(),
    { node: summary },
    actions(),
  );
  const [head, body, pages] = [el("tr"), el("tbody"), pager()];
  const showHeadings = keyedList(head, headingCell);
  const showRows = keyedList(body, (key) =>
    rows.get(key).runs
      ? groupRow(
          () => rows.get(key),
          () => columns,
        )
      : runRow(rows.get(key).name, () => columns),
  );

  function update() {
    const { runs, groups } = ranked();
    const fitting = Math.floor((innerWidth - NAME_AND_METRICS_PIXELS) / COLUMN_PIXELS);
    // A group's name already has the attrs that matter.
    const room = { most: MOST_OF_A_KIND, leading: groups ? Math.min(fitting, 1) : fitting };
    const sorter = columnOf(state.get("sort")) ?? NAME;
    const found = columnsOf(chosen.selection().matching, state.get("columns"), room);
    const items = groups?.flatMap((group) => [group, ...(isUnfolded(group) ? group.runs : [])]);
    // A name holds no line break, so it cannot be taken for a group.
    const keyOf = (item) => item.name ?? `${item.id}\n${item.label}`;
    columns = found.columns;
    rows = new Map(pages.cut(items ?? runs).map((item) => [keyOf(item), item]));
    tools.update();
    const ids = [NAME, ...columns].map((column) => column.id);
    showHeadings(ids);
    showRows([...rows.keys()]);
    body.classList.toggle("grouped", groups !== null);
    const remarks = [
      chosen.describeSelection(),
      groups && count(groups.length, "group"),
      !ids.includes(sorter.id) && `sorted by ${titleOf(sorter)}`,
      found.leftOut && `filter to see ${count(found.leftOut, "more column")}`,
    ];
    setText(summary, joined(remarks));
  }

  const table = scrollingTable("runs", head, body);
  return { node: el("div.content.fill", {}, tools.node, table, pages.node), update };
}
