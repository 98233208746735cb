// Files that are pasted into the panel or dropped on it.
import { MAX_ATTACHMENTS, MAX_IMAGE_BYTES } from '../../protocol/attachments';
import type { Chip } from '../../protocol/draft';
import { focusComposer } from '../controls';
import { post } from '../host';

/** The API takes no more once a request holds over 20 images, and scales down beyond it anyway. */
const MAX_PIXELS = 2_000;
const MAX_BYTES = 32 * 2 ** 20;

let reading: Promise<void> | undefined;

/** A large image takes a moment, and a message that is sent meanwhile must not leave without it. */
export function afterFiles(send: () => void): void {
  if (reading) void reading.then(send);
  else send();
}

/** Each file has a chip from the start, since a message can be sent before it is read. */
export function acceptFiles(onChips: (chips: Chip[]) => void): void {
  // Unless these are prevented, the editor takes the drop, and opens the file.
  for (const name of ['dragenter', 'dragover'] as const)
    document.addEventListener(name, (event) => holdsFiles(event.dataTransfer) && event.preventDefault());
  document.addEventListener('drop', (event) => {
    if (!event.dataTransfer || !holdsFiles(event.dataTransfer)) return;
    const addresses = addressesIn(event.dataTransfer);
    const files = Array.from(event.dataTransfer.files);
    if (addresses.length + files.length === 0) return;
    event.preventDefault();
    if (addresses.length > 0) post({ type: 'drop', addresses });
    else onChips(attach(files));
    focusComposer();
  });
  document.addEventListener('paste', (event) => {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // An office program adds a picture of the text that was copied.
    if (files.length === 0 || (types.includes('text/html') && types.includes('text/plain'))) return;
    event.preventDefault();
    onChips(attach(Array.from(files)));
  });
}

function holdsFiles(transfer: DataTransfer | null): boolean {
  return transfer?.types.some((type) => type === 'Files' || type.endsWith('uri-list')) ?? false;
}

/** The standard list holds only the first of the editor's files. A web address is left to land as text. */
function addressesIn(transfer: DataTransfer): string[] {
  const list = transfer.getData('application/vnd.code.uri-list') || transfer.getData('text/uri-list');
  return list.split(/\r?\n/).filter((line) => line && !/^(#|https?:|data:|blob:)/.test(line));
}

function attach(files: File[]): Chip[] {
  // One more than fits, so that the host says so.
  const byId = new Map(files.slice(0, MAX_ATTACHMENTS + 1).map((file) => [crypto.randomUUID(), file]));
  const own = (reading = (reading ?? Promise.resolve()).then(async () => {
    await postAll(byId);
    if (reading === own) reading = undefined;
  }));
  return [...byId].map(([id, { name }]) => ({ id, icon: 'file', label: name }));
}

async function postAll(files: Map<string, File>): Promise<void> {
  for (const [id, file] of files) {
    const fitted = await scaledDown(file).catch(() => file);
    post({
      type: 'paste',
      id,
      name: file.name,
      base64: fitted.size > MAX_BYTES ? undefined : await base64Of(fitted),
    });
  }
}

async function scaledDown(file: File): Promise<Blob> {
  if (!/^image\/(png|jpeg|gif|webp)$/.test(file.type)) return file;
  const image = await createImageBitmap(file);
  const scale = Math.min(MAX_PIXELS / Math.max(image.width, image.height), 1);
  if (scale === 1 && file.size <= MAX_IMAGE_BYTES) return file;
  const canvas = new OffscreenCanvas(
    Math.round(image.width * scale) || 1,
    Math.round(image.height * scale) || 1,
  );
  canvas.getContext('2d')?.drawImage(image, 0, 0, canvas.width, canvas.height);
  const exact = file.type === 'image/jpeg' ? undefined : await canvas.convertToBlob();
  return exact && exact.size <= MAX_IMAGE_BYTES
    ? exact
    : canvas.convertToBlob({ type: 'image/jpeg', quality: 0.9 });
}

/** Undefined for what cannot be read, such as a folder. */
function base64Of(blob: Blob): Promise<string | undefined> {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  return new Promise((resolve) => {
    reader.onloadend = (): void =>
      resolve(typeof reader.result === 'string' ? reader.result.replace(/^[^,]*,?/, '') : undefined);
  });
}
