// The only file that calls the SDK.
import type Anthropic from '@anthropic-ai/sdk';
import type { Delta } from '../protocol/events';
import { describeTokens } from '../protocol/spending';
import { messageOf } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { explainFailure, type ApiFailure } from './api-failures';
import {
  costOf,
  EFFORT_LEVELS,
  effortFor,
  guessInfo,
  type Effort,
  type ModelInfo,
  type Price,
} from './catalog';
import type { History } from './history';
import type { Model, Reply } from './model';
import { ReplyBuilder } from './reply-builder';

const LIST_TIMEOUT_MS = 10_000;
/** Node's own `fetch` gives up then. */
export const MAX_IDLE_SECONDS = 300;

export interface Connection {
  apiKey: string;
  baseUrl: string;
  headers: Record<string, string>;
  redactor: Redactor;
}

export interface ModelOptions extends Connection {
  model: string;
  info: () => ModelInfo;
  effort: Effort;
  prices: Record<string, Price>;
  /** In seconds. */
  idleTimeout: number;
  onDelta?: (delta: Delta) => void;
  /** Is given a reply that broke off, and is paid for all the same. */
  onWaste?: (reply: Reply) => void;
  /** Is given a line for each request, with its id and timings. */
  trace?: (line: string) => void;
}

export function anthropicModel(options: ModelOptions): Model {
  const { model, redactor } = options;
  const loading = loadSdk();
  let client: Anthropic | undefined;
  let patience = options.idleTimeout;
  return async (history, signal) => {
    const Sdk = await loading;
    client ??= createClient(Sdk, options);
    // The raw stream, because the SDK's helper makes cut-off tool input look whole and throws on malformed input.
    const builder = new ReplyBuilder(withoutKeys(options));
    const startedAt = performance.now();
    const elapsed = (): string => `${Math.round(performance.now() - startedAt)} ms`;
    let requestId: string | undefined;
    let firstEvent: string | undefined;
    let failure: ApiFailure = { message: 'the reply ended before it was complete' };
    try {
      const limits = {
        signal,
        timeout: Math.ceil(patience * 1000),
        streamIdleTimeout: Math.ceil(patience * 1000),
      };
      const answer = await client.messages.create(requestFor(history, options), limits).withResponse();
      requestId = answer.request_id ?? undefined;
      for await (const event of answer.data) {
        firstEvent ??= elapsed();
        builder.add(event);
      }
    } catch (error) {
      failure = failureOf(Sdk, error, redactor);
      requestId ??= failure.headers?.get('request-id') ?? undefined;
      if (error instanceof Sdk.APIConnectionTimeoutError && performance.now() - startedAt > patience * 900) {
        failure.silentSeconds = patience;
        // A gateway that buffers is silent for as long as the model writes.
        patience = Math.min(patience * 2, MAX_IDLE_SECONDS);
      }
    }

    const built = builder.reply();
    const reply = { ...built, model, requestId, costUsd: costOf(model, built.usage, options.prices) };
    const isOver = builder.isComplete || signal.aborted;
    const outcome = isOver
      ? `${reply.stopReason}, ${describeTokens(reply.usage)}`
      : `failed: ${failure.status ?? ''} ${failure.message}`;
    options.trace?.(
      `${requestId ?? 'no request id'} ${model}: first event ${firstEvent ?? 'never'}, end ${elapsed()}, ${outcome}`,
    );
    if (isOver && (builder.isComplete || builder.hasStarted)) return reply;
    signal.throwIfAborted();
    if (builder.hasStarted) options.onWaste?.({ ...reply, content: [], stopReason: 'failed' });
    throw explainFailure(failure, options);
  };
}

/** What the endpoint says of its models. What it leaves out is guessed. */
export async function listModels(connection: Connection, signal: AbortSignal): Promise<ModelInfo[]> {
  const limits = { signal: AbortSignal.any([signal, AbortSignal.timeout(LIST_TIMEOUT_MS)]) };
  const { data } = await createClient(await loadSdk(), connection).models.list({ limit: 1_000 }, limits);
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
function withoutKeys({ onDelta, redactor }: ModelOptions): (delta: Delta) => void {
  let open: { block: number; push: (text: string) => void } | undefined;
  return (delta) => {
    if (open?.block !== delta.block)
      open = { block: delta.block, ...redactor.stream((text) => onDelta?.({ ...delta, text })) };
    open.push(delta.text);
  };
}

/** It is the largest part, and activation has no use for it. */
async function loadSdk(): Promise<typeof Anthropic> {
  return (await import('@anthropic-ai/sdk')).Anthropic;
}

function createClient(Sdk: typeof Anthropic, { apiKey, baseUrl, headers }: Connection): Anthropic {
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

function requestFor(history: History, options: ModelOptions): Anthropic.MessageCreateParamsStreaming {
  const info = options.info();
  const effort = effortFor(info, options.effort);
  return {
    model: options.model,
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
