// A chat. The browser keeps only the id of its session.

const SESSION_KEY = `crewkit session ${BASE}`;

/** @param {string} role @param {...Child} content */
function said(role, ...content) {
  return element("div", { className: `said text ${role}` }, ...content);
}

/** @returns {Promise<{ messages: { role: string, content: string }[], run_id: string | null } | null>} */
async function keptSession() {
  const id = localStorage.getItem(SESSION_KEY);
  try {
    return id ? await get(`sessions/${id}`) : null;
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404)) throw error;
    localStorage.removeItem(SESSION_KEY);
    return null;
  }
}

/**
 * Shows a turn until it has ended, with any question that it asks on the way.
 * @param {HTMLElement} transcript
 * @param {Run} turn
 * @param {AbortSignal} signal
 */
async function showTurn(transcript, turn, signal) {
  const [doing, live, questions] = [element("div", { className: "dim" }, "Working…"), liveText(), element("div", {})];
  const reply = said("assistant", doing, live.whole);
  transcript.append(said("user", turn.message), reply, questions);
  const ask = async () => {
    /** @type {Run} */
    const run = await get(`runs/${turn.run_id}`);
    if (run.status === "paused") doing.textContent = "Waiting for a decision…";
    showQuestions(questions, [run], () => {});
    countWaiting();
  };
  await follow(turn.run_id, signal, (event) => {
    live.hear(event);
    const line = lineFor(event);
    if (line && line[0] !== "text") doing.textContent = line[1];
    if (event.type === "question_answered" || (event.type === "run_finished" && event.output.status === "paused")) ask();
    if (line) scrollTo(0, document.body.scrollHeight);
  });
  if (signal.aborted) return;
  /** @type {Run} */
  const run = await get(`runs/${turn.run_id}`);
  const failure = [element("div", { className: "error" }, run.error), element("a", { href: `#/runs/${run.run_id}` }, "See the run")];
  fill(reply, ...(run.status === "completed" ? [run.raw] : failure));
  questions.remove();
  scrollTo(0, document.body.scrollHeight);
}

/** @type {View} */
async function chatView(info, signal) {
  const session = await keptSession();
  const messages = session?.messages.map((message) => said(message.role, message.content)) ?? [];
  const transcript = element("div", { className: "transcript", role: "log" }, ...messages);
  // The message fills one input. Any others that are required are asked for at the start, and the session keeps them.
  const required = info.inputs.required ?? [];
  const others = messages.length ? [] : required.filter((name) => name !== (info.message_input ?? required.at(-1)));
  const properties = Object.fromEntries(others.map((name) => [name, info.inputs.properties?.[name] ?? {}]));
  const fields = fieldsFor({ properties, required: others });

  const text = element("textarea", { rows: 1, required: true, ariaLabel: "Message", placeholder: "Write a message" });
  const send = async () => {
    const id = localStorage.getItem(SESSION_KEY) ?? (await post("sessions")).id;
    localStorage.setItem(SESSION_KEY, id);
    const turn = await post(`sessions/${id}/messages`, { text: text.value, inputs: fields.read() });
    text.value = "";
    fields.labels.forEach((label) => (label.hidden = true));
    await showTurn(transcript, turn, signal);
  };
  const composer = form(send, ...fields.labels, row(text, button("Send", "primary")));
  composer.className = "composer card";
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    composer.requestSubmit();
  };
  const startAnew = async () => {
    localStorage.removeItem(SESSION_KEY);
    await show();
  };
  if (session?.run_id) showTurn(transcript, await get(`runs/${session.run_id}`), signal);
  text.autofocus = true;
  return [row(element("h1", {}, "Chat"), form(startAnew, button("New chat"))), transcript, composer];
}
