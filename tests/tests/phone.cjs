// The browser's side of phone.rs. It uses only what a phone has: taps, letters and Enter.
const { chromium } = require("playwright-core");

// A thumb's pace, in milliseconds. The plugin asks about a line that came faster.
const KEY_DELAY = 300;
const [executablePath, address, token, screenshots] = process.argv.slice(2);

// zellij draws on a canvas, so the text is read from its terminal.
function screenText() {
  const buffer = window.term?.buffer.active;
  const line = (_, row) => buffer.getLine(buffer.viewportY + row).translateToString(true);
  return Array.from({ length: window.term?.rows ?? 0 }, line).join("\n");
}

async function run(page) {
  const see = async (text) => {
    await page.waitForFunction(`(${screenText})().includes(${JSON.stringify(text)})`);
  };
  const tap = async (text) => {
    const lines = (await page.evaluate(screenText)).split("\n");
    const box = await page.locator(".xterm-screen").boundingBox();
    const row = lines.findIndex((line) => line.includes(text));
    await page.touchscreen.tap(box.x + box.width / 4, box.y + ((row + 0.5) * box.height) / lines.length);
  };
  const keep = (name) => page.screenshot({ path: `${screenshots}/${name}.png` });

  await page.goto(address);
  await page.locator("#token").fill(token);
  await page.keyboard.press("Enter");
  await see("shell$");
  await page.keyboard.type("fleetsh zellij\n");
  await see("(y/n)");
  await keep("first-run");
  await page.keyboard.type("y");
  await see("1 blocked");
  await see("make-it");
  await keep("blocked");
  // The first tap only gives the pane the focus.
  await tap("make-it");
  await page.waitForTimeout(KEY_DELAY);
  await tap("make-it");
  await see("│ touch made");
  await keep("request");
  await page.keyboard.type("y", { delay: KEY_DELAY });
  await see("› y");
  await page.keyboard.press("Enter");
  await see("achieved");
  await keep("achieved");
}

(async () => {
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 390, height: 664 }, isMobile: true, hasTouch: true });
  try {
    await run(page);
  } catch (error) {
    console.error(error, await page.evaluate(screenText));
    await page.screenshot({ path: `${screenshots}/failure.png` });
    process.exitCode = 1;
  }
  await browser.close();
})();
