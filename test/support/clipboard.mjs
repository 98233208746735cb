/** Pastes a picture, 90 pixels high, into `box` from the real clipboard. */
export async function pasteImage(page, box, width = 90) {
  await page.evaluate(`(async () => {
    const canvas = new OffscreenCanvas(${width}, 90);
    canvas.getContext('2d').fillRect(0, 0, ${width / 2}, 90);
    await navigator.clipboard.write([new ClipboardItem({ 'image/png': await canvas.convertToBlob() })]);
  })()`);
  await box.press('ControlOrMeta+V');
}
