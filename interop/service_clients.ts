// Uses a served refund desk with the clients of A2A, AG-UI and server-sent events, and prints what they are told.
import { Message } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { HttpAgent } from "@ag-ui/client";
import { EventSource } from "eventsource";

const [protocol, url]: string[] = process.argv.slice(2);

async function a2a(): Promise<void> {
  const client = await new ClientFactory().createFromUrl(url);
  const request = (text: string, taskId?: string) => {
    const message = Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId });
    return { message, tenant: "", configuration: undefined, metadata: undefined };
  };
  const paused = await client.sendMessage(request("refund A-7"));
  if (!("status" in paused)) throw new Error("there is no task");
  console.log("asked:", paused.status?.message?.parts[0].content?.value);
  for await (const { payload } of client.sendMessageStream(request("approve", paused.id))) {
    if (payload?.$case === "artifactUpdate") console.log("answer:", payload.value.artifact?.parts[0].content?.value);
  }
}

/** The client checks the order of the events itself. */
async function agUi(): Promise<void> {
  const agent = new HttpAgent({ url: `${url}/agui` });
  const say = (content: string) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return agent.runAgent({}, { onRunErrorEvent: ({ event }) => console.log("error:", event.code) });
  };
  await say("refund A-7");
  const [{ id, reason }] = agent.pendingInterrupts;
  console.log("interrupt:", reason);
  await agent.runAgent({ resume: [{ interruptId: id, status: "resolved", payload: { approved: true, editedArgs: { order: "B-8" } } }] });
  await say("look C-9");
  console.log("recalled:", (await say("recall B-8")).result);
  console.log("roles:", ...agent.messages.map((message) => message.role));
  await say("fail");
}

/** The stream closes at the pause. `EventSource` opens it again by itself, until it is told that nothing is left. */
async function events(): Promise<void> {
  const post = (path: string, body: object) =>
    fetch(`${url}/v1/${path}`, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  const run = await (await post("runs", { inputs: { message: "refund A-7" } })).json();
  const source = new EventSource(`${url}/v1/runs/${run.run_id}/events`);
  source.onmessage = ({ data }) => {
    const { type, output } = JSON.parse(data);
    if (["tool_finished", "run_finished"].includes(type)) console.log(type, output?.status ?? "");
    if (output?.status === "paused") post(`runs/${run.run_id}/answers`, { question: output.questions[0].id, decision: "approve" });
  };
  await new Promise((resolve) => (source.onerror = () => source.readyState === source.CLOSED && resolve(null)));
}

await { a2a, agUi, events }[protocol]?.();
