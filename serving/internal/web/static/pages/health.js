// The badges that say whether a dashboard is up to date.
import { h, refresh } from "../lib/dom.js";
import { stoppedFeed } from "../lib/feeds.js";
import { plural } from "../lib/format.js";
import { follow } from "../lib/lineage.js";
import { Monitor, modelIn, sourceIn } from "../lib/monitor.js";
import { link } from "../lib/route.js";
import { day, instant, now, shortTime, span } from "../lib/time.js";
import { badge } from "../views/notice.js";
/** @import { Answer, Page, Panel, SourceStatus, Status, Table } from "../lib/types.js" */

/** @param {Page} page @param {Table[]} read the tables behind the panels */
export function watchHealth({ signal, tables }, read) {
  const element = h("span", { class: "state row" });
  const upstream = [...new Set(read.flatMap((table) => follow(tables, table.name, "reads")))];
  /** @type {Map<Panel, Answer | undefined>} */
  const outcomes = new Map();
  /** @param {Table[]} some */
  const sourcesOf = (some) => [...new Set(some.flatMap((table) => table.lineage.sources))]
    .filter((name) => tables.get(name)?.kind === "source") // a dimension's change log may rightly be silent
    .map((name) => sourceIn(monitor.status, name));
  const verdict = () => {
    const answers = [...outcomes.values()].filter((answer) => answer !== undefined);
    const [sources, behind] = [sourcesOf(read), upstream.find((name) => monitor.isBehind(name))];
    const waiting = upstream.flatMap((name) => modelIn(monitor.status, name)?.waiting_for ?? []);
    if (monitor.outages.length > 0) return badge("bad", `Cannot reach the ${monitor.outages.join(" or the ")}`);
    if (!monitor.status || (answers.length === 0 && outcomes.size > 0)) return badge("bad", "Not updating");
    if (answers.length < outcomes.size) return badge("bad", `${plural(outcomes.size - answers.length, "panel")} failing`);
    if (!sources.every((source) => source !== undefined) || !monitor.status.models?.length) return badge("warn", "Freshness unknown");
    if (behind) return badge("warn", "Behind", `${behind} lacks events that came some seconds ago.`);
    if (waiting.length > 0) return badge("warn", `Waiting for ${waiting[0]}`);
    return answers.length > 0 && freshness(sources, Math.min(...answers.map((answer) => (answer.as_of ? instant(answer.as_of) : Infinity))));
  };
  const draw = () => refresh(element, ...(monitor.starting ? [] : [verdict(), ...elsewhere(monitor.status)]));
  const monitor = new Monitor(signal, draw);
  return {
    element,
    /** @param {Table} table */
    stopped: (table) => stoppedFeed(sourcesOf([table]))?.since,
    /** @param {Panel} panel @param {Answer | undefined} outcome undefined for a failure */
    report(panel, outcome) {
      outcomes.set(panel, outcome);
      draw();
    },
  };
}

/** Says whether events are arriving. @param {SourceStatus[]} sources @param {number} clock the slowest event clock, or Infinity */
function freshness(sources, clock) {
  const stopped = stoppedFeed(sources);
  if (sources.every((s) => s.acknowledged === 0)) return badge("plain", "No events yet");
  if (sources.every((s) => !s.last_event)) return badge("plain", "No live events");
  if (now() - clock > day) return badge("plain", `As of ${shortTime(clock)}`, "The event clock of the slowest source.");
  if (stopped) return badge("warn", `${stopped.name} stopped at ${shortTime(stopped.since)}`, `No event has arrived for ${span(now() - stopped.since)}.`);
  return badge("good", "● Live", Number.isFinite(clock) ? `Events have arrived up to ${shortTime(clock)}.` : undefined);
}

/** Links to the pages that have something to say. @param {Status | undefined} status */
function elsewhere(status) {
  const [problems, firing] = [status?.problems?.length ?? 0, status?.alerts.filter((alert) => alert.status === "firing").length ?? 0];
  return [
    problems > 0 && h("a", { class: "badge warn", href: link("pipeline") }, plural(problems, "problem")),
    firing > 0 && h("a", { class: "badge bad", href: link("alerts") }, `${plural(firing, "alert")} firing`),
  ];
}
