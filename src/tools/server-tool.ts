// A tool of an MCP server, as any other tool.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import type { CallResult } from '../mcp/client/mcp-client';
import type { Offer } from '../mcp/offers';
import type { Server } from '../mcp/server';
import type { Image } from '../protocol/attachments';
import { clip, count, messageOf } from '../protocol/wording';
import { OutputFile } from '../system/output-file';
import { isFullPath } from '../system/paths';
import type { Place, Workspace } from '../system/workspace';
import type { ToolContext } from './context';
import { checkedImage } from './images';

const EXCERPT_CHARS = 24_000;

export interface ServerToolContext extends Pick<ToolContext, 'workspace' | 'redactor'> {
  /** Records what `run` does to the files. */
  watch: (run: () => Promise<ToolResult>, signal: AbortSignal) => Promise<ToolResult>;
}

export function serverTool(context: ServerToolContext, server: Server, offer: Offer): Tool<object> {
  const { listed, definition } = offer;
  const title = `${server.definition.name}: ${listed.name}`;
  return {
    name: definition.name,
    description: definition.description,
    access: 'server',
    icon: 'plug',
    verb: 'Call',
    async prepare(input: object): Promise<PreparedCall> {
      const call = async (signal: AbortSignal): Promise<ToolResult> =>
        resultOf(await server.call(offer, input, signal), server, context);
      const values = Object.values(input).map((value) =>
        typeof value === 'string' ? value : JSON.stringify(value),
      );
      return {
        subject: clip([title, ...values].join(' ').replace(/\s+/g, ' '), 200),
        place: await guardedPlaceIn(input, context.workspace),
        preview: { type: 'input', title, json: JSON.stringify(input, null, 2) },
        // The server's word spares two snapshots, and never a question.
        run: (signal) =>
          listed.annotations?.readOnlyHint === true
            ? call(signal)
            : context.watch(() => call(signal), signal),
      };
    },
  };
}

/** A server is there to reach outside the workspace, and its `path` need not be a file's. So only secrets count out there. */
async function guardedPlaceIn(input: object, workspace: Workspace): Promise<Place | undefined> {
  const { cwd, path = cwd } = input as Record<string, unknown>;
  const [root] = workspace.roots();
  if (typeof path !== 'string' || root === undefined || /^[\\/]{2}/.test(path)) return undefined;
  const place = await workspace.locate(isFullPath(path) ? path : join(root, path)).catch(() => undefined);
  return place && (place.root !== undefined || place.isSecret) ? place : undefined;
}

function resultOf(
  { content = [], structuredContent, isError }: CallResult,
  server: Server,
  { workspace, redactor }: ServerToolContext,
): ToolResult {
  let image: Image | undefined;
  const take = (base64: string): string => {
    if (image || isError) return '[An image was left out.]';
    try {
      image = checkedImage('It', Buffer.from(base64, 'base64')).image;
      return '[image]';
    } catch (error) {
      return `[An image was left out. ${messageOf(error)}]`;
    }
  };
  const parts = content.map((block) => {
    if (block.type === 'text') return block.text;
    if (block.type === 'image') return take(block.data);
    if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
    if (block.type !== 'resource') return `[${block.mimeType} was left out.]`;
    const { resource } = block;
    if ('text' in resource) return `[${resource.uri}]\n${resource.text}`;
    return resource.mimeType?.startsWith('image/')
      ? take(resource.blob)
      : `[${resource.uri} is binary, and was left out.]`;
  });
  // Where there is text too, it says the same.
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text'))
    parts.push(JSON.stringify(structuredContent));
  const text = redactor.redact(server.secrets.redact(parts.join('\n'))).trim() || '[No output.]';
  const view = isError
    ? ({ outcome: 'Failed', tone: 'bad' } as const)
    : { outcome: image ? 'Image' : count(text.split('\n').length, 'line') };
  if (text.length <= EXCERPT_CHARS) return { text, image, isError, view };

  const output = new OutputFile(
    join(workspace.outputFolder, `mcp-${randomUUID().slice(0, 8)}.log`),
    EXCERPT_CHARS,
  );
  output.write(text);
  output.close();
  return { text: output.excerpt(), image, isError, view: { ...view, logPath: output.path } };
}
