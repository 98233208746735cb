// What a server answers, read more loosely than the client would: it gives up a whole answer for one odd part.
import * as z from 'zod';

const resource = z.object({
  uri: z.string(),
  mimeType: z.string().nullish(),
  text: z.string().nullish(),
  blob: z.string().nullish(),
});
const block = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image'), data: z.string() }),
  z.object({ type: z.literal('resource_link'), name: z.string().catch('link'), uri: z.string() }),
  z.object({ type: z.literal('resource'), resource }),
  z
    .object({ type: z.string() })
    .catch({ type: 'unknown' })
    .transform(({ type }) => ({ type: 'other' as const, kind: type })),
]);

export const callResult = z.object({
  content: z.array(block).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().catch(false),
});
export type CallResult = z.infer<typeof callResult>;

export const toolsPage = z.object({
  tools: z
    .array(z.looseObject({ name: z.string() }).nullable().catch(null))
    .transform((tools) => tools.filter((tool) => tool !== null)),
  nextCursor: z.string().nullish(),
});
