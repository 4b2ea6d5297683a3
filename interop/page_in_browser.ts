// Does each job of the page of a served refund desk in Chromium, by keyboard, and prints what it sees.
// Usage: page_in_browser.ts URL TOKEN WIDTH. It leaves a picture of each view in the working directory.
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

const [url, token, width]: string[] = process.argv.slice(2);
const HOSTILE = `<img src=x onerror="document.title='ran'"><b>${"w".repeat(120)}`;

const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const browser = await puppeteer.launch({ executablePath, args: ["--no-sandbox", "--disable-component-update"] });
const page = await browser.newPage();
await page.setViewport({ width: Number(width), height: 760 });
const faults: string[] = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("request", (request) => /^http/.test(request.url()) && !request.url().startsWith(url) && faults.push(request.url()));

async function see(text: string): Promise<void> {
  await page.waitForFunction((text) => document.body.innerText.includes(text), {}, text).catch(async () => {
    throw new Error(`no "${text}" in:\n${await page.evaluate(() => document.body.innerText)}`);
  });
}

/** Tabs to the control with this label. */
async function reach(label: string): Promise<void> {
  const isThere = (label: string) => {
    const control = document.activeElement as HTMLInputElement;
    const name = control.matches("main, body") ? "" : (control.ariaLabel ?? (control.labels?.[0] ?? control).innerText);
    return name.startsWith(label);
  };
  for (let presses = 0; !(await page.evaluate(isThere, label)); presses++) {
    if (presses > 60) throw new Error(`the keyboard does not reach "${label}"`);
    await page.keyboard.press("Tab");
  }
}

async function press(label: string, expected: string): Promise<void> {
  await reach(label);
  await page.keyboard.press("Enter");
  await see(expected);
}

async function write(label: string, text: string): Promise<void> {
  await reach(label);
  await page.evaluate(() => (document.activeElement as HTMLInputElement).select());
  await page.keyboard.sendCharacter(text);
}

async function look(view: string): Promise<void> {
  const isSound = () => document.documentElement.scrollWidth <= innerWidth && !document.querySelector("main img, main b");
  if (!(await page.evaluate(isSound))) faults.push(`${view} is too wide, or has markup`);
  await page.screenshot({ path: `${view}-${width}.png`, fullPage: true });
}

async function start(message: string, expected: string): Promise<void> {
  await page.goto(`${url}/#/`);
  await see("Start a run");
  await write("message", message);
  await press("Start", expected);
}

try {
  await page.goto(url);
  await see("needs its token");
  await write("Token", token);
  await press("Sign in", "Settles complaints.");
  await look("start");

  await start(`refund ${HOSTILE}`, "wants to call fake_refund");
  await press("Inbox", "Inbox\n");
  await page.waitForSelector("main .question a");
  await look("inbox");
  await press("Edit the arguments", "Approve as edited");
  await write("order", "A-8");
  await press("Approve as edited", "Nothing waits for you.");

  await start("refund B-9", "wants to call fake_refund");
  await write("Reason", "It is too late");
  await press("Refuse", "Run completed");
  await see("It is too late");
  await press("Every step", "Every step");
  await page.waitForSelector("iframe");
  await look("run");

  await start("hang", "reply · Clerk");
  await press("Cancel", "Why it stopped");
  await start("fail", "Out of order");

  await press("Chat", "New chat");
  await write("Message", `refund ${HOSTILE}`);
  await press("Message", "wants to call fake_refund");
  await press("Approve", "fake ran refund");
  await page.reload();
  await see("fake ran refund");
  await write("Message", "recall onerror");
  await press("Message", "Yes");
  await look("chat");

  await press("Runs", "cancelled");
  await see("0.0060");
  await look("runs");
  console.log(`title: ${await page.title()}, faults: ${JSON.stringify(faults)}`);
} finally {
  await browser.close();
}
