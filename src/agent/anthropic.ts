// The only file that calls the SDK.
import Anthropic from '@anthropic-ai/sdk';
import type { Delta } from '../protocol/events';
import { messageOf } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { explainFailure, type Failure } from './api-failures';
import { capabilitiesOf, type Effort } from './catalog';
import type { History } from './history';
import type { Model } from './model';
import { ReplyBuilder } from './reply-builder';

export interface ModelOptions {
  apiKey: string;
  baseUrl: string;
  model: string;
  effort: Effort;
  redactor: Redactor;
}

export function anthropicModel(options: ModelOptions, onDelta: (delta: Delta) => void): Model {
  const client = createClient(options);
  return async (history, signal) => {
    // The raw stream, because the SDK's helper makes cut-off tool input look whole and throws on malformed input.
    const builder = new ReplyBuilder(options.model, withoutKeys(onDelta, options.redactor));
    try {
      const stream = await client.messages.create(requestFor(history, options), { signal });
      for await (const event of stream) builder.add(event);
    } catch (error) {
      // A gateway's error can quote the key that it was sent.
      const failure = failureOf(error);
      if (!signal.aborted)
        throw explainFailure({ ...failure, message: options.redactor.redact(failure.message) }, options);
    }
    if (builder.isComplete || (signal.aborted && builder.hasStarted)) return builder.reply();
    signal.throwIfAborted();
    throw explainFailure({ message: 'the reply ended before it was complete' }, options);
  };
}

/** What is held back at the end of a block shows when the reply is logged. */
function withoutKeys(onDelta: (delta: Delta) => void, redactor: Redactor): (delta: Delta) => void {
  let open: { block: number; push: (text: string) => void } | undefined;
  return (delta) => {
    if (open?.block !== delta.block)
      open = { block: delta.block, ...redactor.stream((text) => onDelta({ ...delta, text })) };
    open.push(delta.text);
  };
}

function createClient({ apiKey, baseUrl }: ModelOptions): Anthropic {
  // The SDK always reads this variable, whose headers can replace our key. It is read once, in the constructor.
  const customHeaders = process.env.ANTHROPIC_CUSTOM_HEADERS;
  delete process.env.ANTHROPIC_CUSTOM_HEADERS;
  try {
    return new Anthropic({
      apiKey,
      baseURL: baseUrl,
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
  { model, effort }: ModelOptions,
): Anthropic.MessageCreateParamsStreaming {
  const { adaptiveThinking, maxOutputTokens } = capabilitiesOf(model);
  return {
    model,
    stream: true,
    max_tokens: maxOutputTokens,
    ...(adaptiveThinking && { thinking: { type: 'adaptive', display: 'summarized' } }),
    ...(adaptiveThinking && effort !== 'default' && { output_config: { effort } }),
    // This marker follows the conversation. The one on the system prompt also serves the next conversation.
    cache_control: { type: 'ephemeral' },
    tools: history.tools,
    system: [{ type: 'text', text: history.system, cache_control: { type: 'ephemeral' } }],
    messages: history.messages,
  };
}

function failureOf(error: unknown): Failure {
  if (!(error instanceof Anthropic.APIError) || error instanceof Anthropic.APIConnectionError) {
    let cause = error;
    while (cause instanceof Error && cause.cause instanceof Error && cause.cause.message) cause = cause.cause;
    return { message: messageOf(cause) };
  }
  const { status, headers, type, errorCode, apiMessage, message } = error as InstanceType<
    typeof Anthropic.APIError
  >;
  return {
    status,
    type,
    code: errorCode,
    message: apiMessage ?? message,
    retryAfter: headers?.get('retry-after'),
  };
}
