import { extname } from 'node:path';
import { imageSize } from 'image-size';
import type { ToolResult } from '../agent/tool';
import type { Image } from '../protocol/entries';

// The API's limits. In base64 these bytes make 5 MB, which is all that some gateways take.
const MAX_BYTES = 3_750_000;
const MAX_PIXELS = 8_000;

const MEDIA_TYPES: Record<string, Image['mediaType']> = {
  png: 'image/png',
  jpg: 'image/jpeg',
  jpeg: 'image/jpeg',
  gif: 'image/gif',
  webp: 'image/webp',
};

export function isImage(path: string): boolean {
  return Object.hasOwn(MEDIA_TYPES, extname(path).slice(1).toLowerCase());
}

export function imageResult(path: string, bytes: Buffer): ToolResult {
  const { width, height, type = '' } = measure(bytes);
  const mediaType = MEDIA_TYPES[type];
  if (!mediaType) throw new Error(`${path} is not a valid PNG, JPEG, GIF or WebP image. Go on without it.`);
  const size = `${width}×${height}`;
  if (bytes.length > MAX_BYTES || Math.max(width, height) > MAX_PIXELS) {
    throw new Error(
      `${path} (${size}, ${bytes.length} bytes) is over the limit of ${MAX_PIXELS} px a side and ${MAX_BYTES} bytes. Ask the user for a smaller copy.`,
    );
  }
  return {
    text: `${size} image`,
    image: { mediaType, base64: bytes.toString('base64') },
    view: { outcome: size, location: { path } },
  };
}

function measure(bytes: Buffer): { width: number; height: number; type?: string } {
  try {
    return imageSize(bytes);
  } catch {
    return { width: 0, height: 0 };
  }
}
