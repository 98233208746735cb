// The only file that calls the SDK.
import type Anthropic from '@anthropic-ai/sdk';
import type { ToolDefinition } from '../protocol/entries';
import type { Delta } from '../protocol/events';
import { messageOf } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { EFFORT_LEVELS, effortFor, guessInfo, type Effort, type ModelInfo } from './catalog';
import type { ApiFailure } from './failures';
import { ReplyBuilder, type Reply } from './reply';

const LIST_TIMEOUT_MS = 10_000;
/** Node's own `fetch` times out after this long in silence. */
export const MAX_IDLE_SECONDS = 300;

export interface Connection {
  apiKey: string;
  baseUrl: string;
  headers: Record<string, string>;
  redactor: Redactor;
}

/** What a request sends. */
export interface History {
  system: string;
  tools: ToolDefinition[];
  messages: { role: 'user' | 'assistant'; content: Anthropic.ContentBlockParam[] }[];
  /** The model must answer in words. */
  forbidsCalls?: boolean;
}

export interface RequestOptions {
  info: ModelInfo;
  effort: Effort;
  /** In seconds. */
  idleTimeout: number;
  onDelta?: (delta: Delta) => void;
}

export interface Streamed {
  /** Undefined when the API did not start one. It is paid for, also when it broke off. */
  reply?: Omit<Reply, 'model' | 'costUsd'>;
  /** Undefined when the reply is whole. */
  failure?: ApiFailure;
  requestId?: string;
  firstEventMs?: number;
}

/** One try. It gives what has arrived, also after a failure or Stop. */
export async function streamReply(
  connection: Connection,
  history: History,
  options: RequestOptions,
  signal: AbortSignal,
): Promise<Streamed> {
  const { redactor } = connection;
  const Sdk = await loadSdk();
  // The raw stream, because the SDK's helper makes cut-off tool input look whole and throws on malformed input.
  const builder = new ReplyBuilder(withoutKeys(options, redactor));
  const [startedAt, timeout] = [performance.now(), Math.ceil(options.idleTimeout * 1000)];
  let requestId: string | undefined;
  let firstEventMs: number | undefined;
  let failure: ApiFailure = { message: 'the reply ended before it was complete' };
  try {
    const answer = await clientFor(Sdk, connection)
      .messages.create(requestFor(history, options), { signal, timeout, streamIdleTimeout: timeout })
      .withResponse();
    requestId = answer.request_id ?? undefined;
    for await (const event of answer.data) {
      firstEventMs ??= performance.now() - startedAt;
      builder.add(event);
    }
  } catch (error) {
    failure = failureOf(Sdk, error, redactor);
    requestId ??= failure.headers?.get('request-id') ?? undefined;
    if (error instanceof Sdk.APIConnectionTimeoutError && performance.now() - startedAt > timeout * 0.9)
      failure.silentSeconds = options.idleTimeout;
  }
  const reply =
    builder.hasStarted || builder.isComplete
      ? { ...withoutSecretThinking(builder.reply(), redactor), requestId }
      : undefined;
  return { reply, failure: builder.isComplete ? undefined : failure, requestId, firstEventMs };
}

/** What the endpoint says of its models. What it leaves out is guessed. */
export async function listModels(connection: Connection, signal: AbortSignal): Promise<ModelInfo[]> {
  const limits = { signal: AbortSignal.any([signal, AbortSignal.timeout(LIST_TIMEOUT_MS)]) };
  const { data } = await clientFor(await loadSdk(), connection).models.list({ limit: 1_000 }, limits);
  return data
    .filter(({ id, lifecycle }) => id && lifecycle !== 'retired')
    .map((listed) => {
      const guess = guessInfo(listed.id);
      const { effort, thinking } = listed.capabilities ?? {};
      return {
        id: listed.id,
        name: listed.display_name || guess.name,
        window: listed.max_input_tokens || guess.window,
        maxOutputTokens: listed.max_tokens || guess.maxOutputTokens,
        adaptiveThinking: thinking?.types.adaptive.supported ?? guess.adaptiveThinking,
        efforts: effort
          ? EFFORT_LEVELS.filter((level) => effort.supported && effort[level]?.supported)
          : guess.efforts,
        retiresAt: listed.lifecycle === 'deprecated' ? listed.retires_at?.slice(0, 10) : undefined,
      };
    });
}

/** What is held back at the end of a block shows when the reply is logged. */
function withoutKeys({ onDelta }: RequestOptions, redactor: Redactor): (delta: Delta) => void {
  let open: { block: number; push: (text: string) => void } | undefined;
  return (delta) => {
    if (open?.block !== delta.block)
      open = { block: delta.block, ...redactor.stream((text) => onDelta?.({ ...delta, text })) };
    open.push(delta.text);
  };
}

/** Blanking a secret in thinking would break its signature, and those of the blocks after it. */
function withoutSecretThinking<Built extends Pick<Reply, 'content'>>(
  reply: Built,
  redactor: Redactor,
): Built {
  const holdsSecret = reply.content.some(
    (block) => block.type === 'thinking' && redactor.redact(block.thinking) !== block.thinking,
  );
  if (!holdsSecret) return reply;
  return { ...reply, content: reply.content.filter(({ type }) => !type.endsWith('thinking')) };
}

/** The SDK is loaded on first use, to keep the start quick. */
async function loadSdk(): Promise<typeof Anthropic> {
  return (await import('@anthropic-ai/sdk')).Anthropic;
}

function clientFor(Sdk: typeof Anthropic, { apiKey, baseUrl, headers }: Connection): Anthropic {
  // The SDK always reads this variable, whose headers can replace our key. It is read once, in the constructor.
  const customHeaders = process.env.ANTHROPIC_CUSTOM_HEADERS;
  delete process.env.ANTHROPIC_CUSTOM_HEADERS;
  try {
    return new Sdk({
      apiKey,
      baseURL: baseUrl,
      defaultHeaders: headers,
      maxRetries: 0,
      logLevel: 'off',
      webhookKey: null,
      openTelemetry: false,
    });
  } finally {
    if (customHeaders !== undefined) process.env.ANTHROPIC_CUSTOM_HEADERS = customHeaders;
  }
}

function requestFor(
  history: History,
  { info, effort: chosen }: RequestOptions,
): Anthropic.MessageCreateParamsStreaming {
  const effort = effortFor(info, chosen);
  return {
    model: info.id,
    stream: true,
    max_tokens: info.maxOutputTokens,
    ...(info.adaptiveThinking && { thinking: { type: 'adaptive', display: 'summarized' } }),
    ...(effort && { output_config: { effort } }),
    ...(history.forbidsCalls && { tool_choice: { type: 'none' } }),
    // This marker follows the conversation. The one on the system prompt also serves the next conversation.
    cache_control: { type: 'ephemeral' },
    tools: history.tools,
    system: [{ type: 'text', text: history.system, cache_control: { type: 'ephemeral' } }],
    messages: history.messages,
  };
}

/** A gateway's error can quote the key that it was sent. */
function failureOf(Sdk: typeof Anthropic, error: unknown, redactor: Redactor): ApiFailure {
  if (!(error instanceof Sdk.APIError) || error instanceof Sdk.APIConnectionError) {
    let cause = error;
    while (cause instanceof Error && cause.cause instanceof Error && cause.cause.message) cause = cause.cause;
    return { message: redactor.redact(messageOf(cause)) };
  }
  const { status, headers, type, errorCode, details, apiMessage, message } = error as InstanceType<
    typeof Anthropic.APIError
  >;
  const paths =
    details && 'paths' in details && Array.isArray(details.paths) ? details.paths.map(String) : undefined;
  return { status, type, code: errorCode, message: redactor.redact(apiMessage ?? message), paths, headers };
}
