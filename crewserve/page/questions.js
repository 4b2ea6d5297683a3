// What waits for a person.

/** @typedef {(answer: object) => Promise<void>} Send */

/** @param {Question} question @param {Send} send */
function approvalForm(question, send) {
  const fields = fieldsFor(question.parameters ?? {}, question.arguments);
  const editor = element("details", {}, element("summary", {}, "Edit the arguments"), ...fields.labels);
  const shown = element("pre", {}, speltOut(asText(question.arguments)));
  const reason = element("textarea", { rows: 1 });
  const [approve, refuse] = [button("Approve", "primary", "approve"), button("Refuse", "refusing", "deny")];
  // Only what is on the screen is approved.
  editor.ontoggle = () => {
    shown.hidden = editor.open;
    approve.textContent = editor.open ? "Approve as edited" : "Approve";
  };
  const decide = (/** @type {string} */ decision) =>
    send(decision === "deny" ? { decision, text: reason.value } : { decision, arguments: editor.open ? fields.read() : undefined });
  const reasonLabel = element("label", {}, "Reason", element("span", { className: "dim" }, " if you refuse"), reason);
  return Object.assign(form(decide, shown, editor, reasonLabel, row(approve, refuse)), { noValidate: true });
}

/**
 * A form with one text, which only the `answer` or the `result` among its buttons sends.
 * @param {string} subject
 * @param {string} label
 * @param {HTMLButtonElement[]} buttons The value of each is a decision, or `answer:` and its text.
 * @param {Send} send
 */
function textForm(subject, label, buttons, send) {
  const words = element("textarea", { rows: 1 });
  const decide = async (/** @type {string} */ decision) => {
    if (decision.startsWith("answer:")) return send({ decision: "answer", text: decision.slice("answer:".length) });
    if (!["answer", "result"].includes(decision)) return send({ decision });
    if (!words.value.trim()) throw new Error("Write something first.");
    return send({ decision, text: words.value });
  };
  return form(decide, element("pre", {}, speltOut(subject)), element("label", {}, label, words), row(...buttons));
}

/** @param {Question} question @param {Send} send @returns {[string, HTMLFormElement]} Its heading, and its form. */
function questionForm(question, send) {
  const answer = question.answer ?? "";
  switch (question.kind) {
    case "approval":
      return [`${question.agent} wants to call ${question.tool}`, approvalForm(question, send)];
    case "review": {
      const buttons = [button("Approve", "primary", "approve"), button("Send back", "refusing", "answer")];
      return [`The answer to ${question.task} needs a review`, textForm(answer, "What should change", buttons, send)];
    }
    case "feedback": {
      const options = question.options?.map((label) => button(label, "primary", `answer:${label}`));
      const buttons = [...(options ?? [button("Approve", "primary", "approve")]), button("Send feedback", "", "answer")];
      return [question.message ?? question.task, textForm(answer, "Feedback", buttons, send)];
    }
    default: {
      const buttons = [button("Call it again", "", "retry"), button("Go on without it", "", "skip"), button("Give its result", "", "result")];
      const heading = `A call to ${question.tool} was cut off, and may or may not have been made`;
      return [heading, textForm(asText(question.arguments), "Its result, if you know it", buttons, send)];
    }
  }
}

/**
 * @param {Run} run
 * @param {Question} question
 * @param {() => void} answered
 * @param {Child} [about]
 */
function questionCard(run, question, answered, about) {
  const [heading, choices] = questionForm(question, async (answer) => {
    await post(`runs/${run.run_id}/answers`, { question: question.id, ...answer });
    whole.remove();
    document.querySelector("main")?.focus();
    countWaiting();
    answered();
  });
  const whole = card(heading, about, choices);
  whole.classList.add("question");
  return whole;
}

/**
 * Makes `list` hold a card for each question of `runs`. One that is there stays, with whatever has been typed into it.
 * @param {HTMLElement} list
 * @param {Run[]} runs
 * @param {() => void} answered
 * @param {(run: Run) => Child} [about]
 */
function showQuestions(list, runs, answered, about) {
  const open = new Map(runs.flatMap((run) => run.questions.map((question) => [`${run.run_id}/${question.id}`, { run, question }])));
  for (const shown of [...list.children]) if (!open.delete(shown.getAttribute("data-question") ?? "")) shown.remove();
  for (const [key, { run, question }] of open) {
    list.appendChild(questionCard(run, question, answered, about?.(run))).setAttribute("data-question", key);
  }
}

const INBOX_SIZE = 100;

/** @returns {Promise<{ runs: Run[], next_cursor: string | null }>} */
function waitingRuns() {
  return get(`runs?status=paused&limit=${INBOX_SIZE}`);
}

async function countWaiting() {
  const page = await waitingRuns().catch(() => null);
  const badge = document.getElementById("waiting");
  if (page && badge) Object.assign(badge, { hidden: !page.runs.length, textContent: page.runs.length + (page.next_cursor ? "+" : "") });
}

/** @type {View} */
async function inboxView(_, signal) {
  const [list, empty] = [element("div", {}), dim("Nothing waits for you.")];
  const about = (/** @type {Run} */ run) =>
    element("p", { className: "dim" }, `${when(run)} · `, element("a", { href: `#/runs/${run.run_id}` }, titleOf(run)));
  const refresh = async () => {
    showQuestions(list, (await waitingRuns()).runs.toReversed(), refresh, about);
    empty.hidden = list.children.length > 0;
  };
  await refresh();
  repeat(refresh, signal);
  return [element("h1", {}, "Inbox"), empty, list];
}
