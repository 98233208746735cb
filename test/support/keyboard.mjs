/** Presses `key` until `control` has the focus. It fails when that takes a whole round of the page. */
export async function reach(page, control, key = 'Shift+Tab') {
  await control.waitFor();
  for (let presses = 0; presses < 40; presses++) {
    if (await control.evaluate((element) => element === element.ownerDocument.activeElement)) return;
    await page.keyboard.press(key);
  }
  throw new Error(`${key} does not reach ${control}`);
}
