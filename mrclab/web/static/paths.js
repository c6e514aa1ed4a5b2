// One pair's EVs, as a grid of planes and spines, and the trace of the one that is clicked.

import { STATES } from "./charts.js";
import { arrowKeys, byId, html, setAttribute, setText } from "./common.js";

const HOP_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 650;
const SPARE = { word: "spare", mark: "○" };
const WORDS_UP_TO = 4; // columns

function drawHop(hop) {
  const words = hop.destination.split(":");
  const address = hop.active_usid
    ? [`${words.slice(0, 2).join(":")}:`, html("span", { class: "rest" }, html("mark", {}, words[2]), `:${words.slice(3).join(":")}`)]
    : [hop.destination];
  const action = [hop.shift && "shift", hop.route].filter(Boolean).join(", then ");
  return html("li", {}, html("b", {}, hop.node), html("code", {}, ...address), html("small", {}, action));
}

export class Paths {
  // `trace` sends a packet and returns its result; `showRoute` lights the map.
  constructor(trace, showRoute) {
    this.trace = trace;
    this.showRoute = showRoute;
    this.shape = null;
    this.cells = [];
    this.turn = 0;
    byId("hops").replaceChildren();
  }

  update(paths) {
    const pair = paths.length ? `${paths[0].route[0]} → ${paths[0].route.at(-1)}` : "";
    const shape = pair + paths.map((path) => path.ev).join();
    if (shape !== this.shape) this.draw(paths);
    this.shape = shape;
    setText(byId("paths-title"), pair ? pair + (paths[0].sending ? "" : ", idle") : "choose two hosts");
    paths.forEach((path, index) => {
      const [cell, { word, mark }] = [this.cells[index], STATES[path.state] ?? SPARE];
      setAttribute(cell, "class", path.state);
      setText(cell, this.roomy ? `${mark} ${word.replace("assumed ", "").replace("port ", "")}` : mark);
      for (const name of ["title", "aria-label"]) setAttribute(cell, name, `EV ${path.ev}, ${path.route.slice(1, -1).join(" > ")}: ${word}`);
    });
  }

  draw(paths) {
    const table = byId("paths");
    const planes = [...new Set(paths.map((path) => path.plane))].sort((a, b) => a - b);
    this.cells = paths.map((path) => {
      const cell = html("button", { "data-ev": path.ev, "data-plane": path.plane, "data-spine": path.spine });
      cell.addEventListener("click", () => this.follow(path, cell));
      return cell;
    });
    const rows = planes.map((plane) => this.cells.filter((_, index) => paths[index].plane === plane));
    const spines = paths.filter((path) => path.plane === planes[0]).map((path) => path.spine);
    // A small EV set takes other spines in each plane, and then the columns have no common name.
    const regular = rows.every((row) => row.every((cell, index) => cell.dataset.spine === String(spines[index])));
    this.roomy = spines.length <= WORDS_UP_TO;
    table.style.setProperty("--cell-width", this.roomy ? "66px" : "20px");
    setText(byId("paths-key"), this.roomy ? "" : [SPARE, ...Object.values(STATES)].reverse().map(({ mark, word }) => `${mark}\u00a0${word}`).join(" · "));
    const headings = spines.map((spine) => (spine === null || !regular ? "" : `${this.roomy ? "spine" : ""}${spine}`));
    table.replaceChildren(
      html("tr", {}, html("td"), ...headings.map((text) => html("th", { scope: "col" }, text))),
      ...rows.map((row, index) => html("tr", {}, html("th", { scope: "row" }, `p${planes[index]}`), ...row.map((cell) => html("td", {}, cell)))));
    if (rows.length) arrowKeys(rows);
  }

  async follow(path, cell) {
    const [turn, hops, verdict] = [++this.turn, byId("hops"), byId("verdict")];
    for (const each of this.cells) setAttribute(each, "aria-current", each === cell);
    hops.replaceChildren();
    verdict.className = "";
    setText(verdict, "Sending…");
    const result = await this.trace({ source: path.route[0], destination: path.route.at(-1), plane: path.plane, spine: path.spine });
    if (turn !== this.turn) return;
    setText(verdict, "");
    if (!result) return;
    setText(byId("trace-title"), `${result.source} → ${result.destination}, as captured`);
    const passed = [result.source];
    this.showRoute(result.plane, passed);
    for (const hop of result.hops) {
      hops.append(drawHop(hop));
      passed.push(hop.node);
      this.showRoute(result.plane, passed);
      await new Promise((resolve) => setTimeout(resolve, HOP_MS));
      if (turn !== this.turn) return;
    }
    verdict.className = result.delivered && !result.corrupted ? "" : "lost";
    setText(verdict, result.delivered
      ? `Delivered to ${result.destination}${result.corrupted ? ", with a bit flipped on the way" : ""}.`
      : `Lost at ${result.lost_at}: ${result.reason}.`);
  }
}
