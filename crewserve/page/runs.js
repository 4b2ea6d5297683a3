// Starting a run, watching one, and listing them.

/** @typedef {(info: Info, signal: AbortSignal, id: string) => Promise<Child[]>} View */

const REFRESH_MILLISECONDS = 3000;
/** A long flow has more lines than a page can hold, so the oldest go. */
const MAX_LINES = 500;

/** @param {() => Promise<unknown>} work @param {AbortSignal} signal */
function repeat(work, signal) {
  const timer = setInterval(() => document.hidden || work().catch(() => {}), REFRESH_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** @param {Run} run */
function titleOf(run) {
  return (run.message ?? Object.values(run.inputs).map(asText).join(" · ")).slice(0, 140) || run.run_id;
}

/** @param {Run} run */
function when(run) {
  return new Date(run.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Run} run */
function factsOf(run) {
  const { total_tokens: tokens, cost } = run.usage;
  return [when(run), `${tokens.toLocaleString()} tokens`, cost == null ? "" : `cost\u00a0${cost.toFixed(4)}`].filter(Boolean).join(" · ");
}

/** @param {string} status */
function statusOf(status) {
  return element("span", { className: `status ${status}` }, status);
}

/** @type {View} */
async function startView(info) {
  const fields = fieldsFor(info.inputs);
  const start = async () => (location.hash = `#/runs/${(await post("runs", { inputs: fields.read() })).run_id}`);
  const inputs = element("div", { className: "card" }, form(start, ...fields.labels, button("Start", "primary")));
  return [element("h1", {}, "Start a run"), dim(info.description), inputs];
}

/** @type {View} */
async function runsView(_, signal) {
  const list = element("ul", { className: "runs card" });
  const item = (/** @type {Run} */ run) => {
    const parts = [element("span", {}, titleOf(run)), statusOf(run.status), element("span", { className: "dim" }, factsOf(run))];
    return element("li", {}, element("a", { href: `#/runs/${run.run_id}` }, ...parts));
  };
  let cursor = "";
  let isOnFirstPage = true;
  const load = async () => {
    const page = await get(`runs?cursor=${isOnFirstPage ? "" : cursor}`);
    if (isOnFirstPage) list.replaceChildren();
    list.append(...page.runs.map(item));
    cursor = page.next_cursor;
    [older.hidden, list.hidden, empty.hidden] = [!cursor, !list.children.length, list.children.length > 0];
  };
  const loadOlder = () => {
    isOnFirstPage = false;
    return load();
  };
  const [older, empty] = [form(loadOlder, button("Show older runs")), dim("There are no runs yet.")];
  await load();
  // A list that is in use is left alone, so that the keyboard keeps its place.
  repeat(async () => isOnFirstPage && !list.contains(document.activeElement) && load(), signal);
  return [element("h1", {}, "Runs"), empty, list, older];
}

/** @param {RunEvent} event @returns {[string, string] | undefined} The class and the text of its line, if it has one. */
function lineFor(event) {
  switch (event.type) {
    case "method_started": return ["step", event.visit > 1 ? `${event.method} (visit ${event.visit})` : event.method];
    case "task_started": return ["step", `${event.task} · ${event.agent}`];
    case "tool_started": return ["dim", `Calling ${event.name} with ${JSON.stringify(event.arguments).slice(0, 300)}`];
    case "tool_finished": return [event.ok ? "dim" : "warning", `${event.ok ? "✓" : "✗"} ${event.result.slice(0, 300)}`];
    case "task_finished": return ["text", event.output.raw.slice(0, 600)];
    case "answer_sent_back": return ["warning", `Sent back: ${event.reason}`];
    case "question_answered": return ["dim", `${event.decision.by ?? "A person"}: ${event.decision.decision.replace("_", " ")}`];
    case "warning": return ["warning", event.message];
  }
}

/** The text that is being written, for each task. It goes when its reply is whole. */
function liveText() {
  const whole = element("div", { className: "text" });
  /** @type {Map<string, HTMLElement>} */
  const texts = new Map();
  const hear = (/** @type {RunEvent} */ event) => {
    if (event.type === "text") {
      texts.set(event.task, texts.get(event.task) ?? whole.appendChild(element("div", {})));
      texts.get(event.task)?.append(event.text);
    }
    const isOver = ["model_replied", "model_retrying", "text_withdrawn"].includes(event.type);
    for (const [task, text] of texts) if ((event.type === "run_finished" || (isOver && task === event.task)) && texts.delete(task)) text.remove();
  };
  return { whole, hear };
}

/** @param {string} id */
function traceOf(id) {
  const trace = element("details", { className: "card" }, element("summary", {}, "Every step, with its prompt and its time"));
  trace.ontoggle = async () => {
    trace.querySelector("iframe, p")?.remove();
    if (!trace.open) return;
    try {
      const frame = element("iframe", { title: "Trace" });
      frame.setAttribute("sandbox", "");
      frame.srcdoc = await (await request(`runs/${id}/trace`)).text();
      trace.append(frame);
    } catch (error) {
      trace.append(dim(messageOf(error)));
    }
  };
  return trace;
}

/** @type {View} */
async function runView(_, signal, id) {
  const [summary, activity, live] = [element("div", { ariaLive: "polite" }), element("ol", { className: "activity" }), liveText()];
  let [shown, isFollowing] = ["", false];
  const action = (/** @type {string} */ label, /** @type {string} */ verb) => form(() => post(`runs/${id}/${verb}`).then(refresh), button(label));
  const [facts, questions] = [dim(""), element("div", { ariaLive: "polite" })];
  const refresh = async () => {
    /** @type {Run} */
    const run = await get(`runs/${id}`);
    facts.textContent = `${titleOf(run)}\n${factsOf(run)}`;
    // It is drawn again only if it must be, so that the keyboard keeps its place.
    const state = JSON.stringify([run.status, run.questions]);
    if (state === shown) return;
    shown = state;
    const hasStopped = ["failed", "cancelled"].includes(run.status);
    const button = run.status !== "completed" && (hasStopped ? action("Resume", "resume") : action("Cancel", "cancel"));
    fill(
      summary,
      row(element("h1", {}, "Run ", statusOf(run.status)), button),
      facts,
      run.status === "completed" && card("Answer", element("div", { className: "text" }, run.raw)),
      hasStopped && card("Why it stopped", element("div", { className: "error" }, run.error)),
    );
    showQuestions(questions, [run], refresh);
    if (!isFollowing) watch();
  };
  const hear = (/** @type {RunEvent} */ event) => {
    live.hear(event);
    const line = lineFor(event);
    if (line) activity.append(element("li", { className: line[0] }, line[1]));
    if (activity.children.length > MAX_LINES) activity.firstElementChild?.remove();
    if (event.type === "run_finished") refresh().then(countWaiting, () => {});
  };
  const watch = async () => {
    isFollowing = true;
    activity.replaceChildren();
    await follow(id, signal, hear);
    isFollowing = false;
  };
  facts.classList.add("text");
  await refresh();
  repeat(async () => isFollowing && refresh(), signal);
  return [summary, questions, card("Activity", activity, live.whole), traceOf(id)];
}
