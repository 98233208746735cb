// Whether a file is an image that the API will take.
import { extname } from 'node:path';
import { imageSize } from 'image-size';
import { MAX_IMAGE_BYTES, type Image } from '../protocol/attachments';

/** The API's limit. */
const MAX_PIXELS = 8_000;

/** A file that was cut short has a sound header, and the API rejects it all the same. */
const FORMATS: Record<string, { mediaType: Image['mediaType']; isWhole: (bytes: Buffer) => boolean }> = {
  png: { mediaType: 'image/png', isWhole: (bytes) => bytes.includes('IEND') },
  jpg: {
    mediaType: 'image/jpeg',
    isWhole: (bytes) => bytes.includes('ffd9', bytes.indexOf('ffda', 0, 'hex'), 'hex'),
  },
  gif: { mediaType: 'image/gif', isWhole: (bytes) => bytes.subarray(-16).includes(';') },
  webp: { mediaType: 'image/webp', isWhole: (bytes) => bytes.length >= bytes.readUInt32LE(4) + 8 },
};

export function isImage(path: string): boolean {
  return /^\.(png|jpe?g|gif|webp)$/i.test(extname(path));
}

/** Throws why the API would not take it. */
export function checkedImage(name: string, bytes: Buffer): { image: Image; size: string } {
  const { width, height, type = '' } = measure(bytes);
  const format = FORMATS[type];
  if (!format || !width || !height) throw new Error(`${name} is not a valid PNG, JPEG, GIF or WebP image.`);
  if (!format.isWhole(bytes)) throw new Error(`${name} is an image that was cut short.`);
  const size = `${width}×${height}`;
  if (bytes.length > MAX_IMAGE_BYTES || Math.max(width, height) > MAX_PIXELS) {
    throw new Error(
      `${name} (${size}, ${bytes.length} bytes) is over the limit of ${MAX_PIXELS} px a side and ${MAX_IMAGE_BYTES} bytes. It takes a smaller copy.`,
    );
  }
  return { image: { mediaType: format.mediaType, base64: bytes.toString('base64') }, size };
}

function measure(bytes: Buffer): { width: number; height: number; type?: string } {
  try {
    return imageSize(bytes);
  } catch {
    return { width: 0, height: 0 };
  }
}
