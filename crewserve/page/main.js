// Which view the address names.

/** @type {Record<string, View>} */
const VIEWS = { "": startView, chat: chatView, inbox: inboxView, runs: runsView };

/** It ends whatever the view on the screen is waiting for. */
let leaving = new AbortController();

/** The token is kept for this tab alone. */
function signInView() {
  const token = element("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  const signIn = async () => {
    sessionStorage.setItem(TOKEN_KEY, token.value.trim());
    await get("info");
    await show();
  };
  return [card("This server needs its token", form(signIn, element("label", {}, "Token", token), button("Sign in", "primary")))];
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [name = "", id = ""] = location.hash.split("/").slice(1);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  /** @type {Child[]} */
  let content;
  try {
    /** @type {Info} */
    const info = await get("info");
    document.title = info.name;
    document.getElementById("name")?.replaceChildren(info.name);
    const view = name === "runs" && id ? runView : Object.hasOwn(VIEWS, name) ? VIEWS[name] : startView;
    content = await view(info, signal, encodeURIComponent(id));
    countWaiting();
    repeat(countWaiting, signal);
  } catch (error) {
    const needsToken = error instanceof Refusal && error.status === 401;
    content = needsToken ? signInView() : [card("This cannot be shown", dim(messageOf(error)), form(show, button("Try again")))];
  }
  const main = document.querySelector("main");
  if (signal.aborted || !main) return;
  fill(main, ...content);
  (/** @type {HTMLElement | null} */ (main.querySelector("[autofocus]")) ?? main).focus();
}

addEventListener("hashchange", show);
show();
