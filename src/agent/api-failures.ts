// Turns a failed request into what the user should hear and what can be done about it.
import { clip } from '../protocol/wording';
import { ModelError, type Recovery } from './model';

export interface Failure {
  message: string;
  /** Missing when the connection failed, or the error came in mid-stream. */
  status?: number;
  type?: string | null;
  code?: string | null;
  retryAfter?: string | null;
}

export function explainFailure(failure: Failure, request: { model: string; baseUrl: string }): ModelError {
  const { status, type, code } = failure;
  const detail = clip(failure.message, 500);
  const error = (summary: string, recovery: Recovery): ModelError =>
    new ModelError(`${summary} (${detail})`, recovery);
  const transient: Recovery = {
    remedy: 'retry',
    retryAfterMs: Math.max(Number(failure.retryAfter) * 1000 || 0, 0),
  };

  if (status === undefined && !type)
    return error(`The connection to ${new URL(request.baseUrl).host} failed.`, transient);
  if (status === 401) return error('The API key was rejected.', { remedy: 'setKey' });
  if (status === 402)
    return error('There is a billing problem. Check the account in the Claude Console.', { remedy: 'retry' });
  if (status === 403) return error('This API key is not allowed to make that request.', { remedy: 'setKey' });
  if (status === 404) {
    return error(`The model ${request.model} was not found. Check the model and the base URL.`, {
      remedy: 'settings',
    });
  }
  if (code === 'enforced_spend_limit_reached') {
    return error('The account has reached its spend limit. Raise it in the Claude Console.', {
      remedy: 'retry',
    });
  }
  if (status === 429 || type === 'rate_limit_error') return error('The rate limit was reached.', transient);
  if (status === 529 || type === 'overloaded_error') return error('The API is overloaded.', transient);
  if (
    status === undefined
      ? type !== 'invalid_request_error'
      : status >= 500 || status === 408 || status === 409
  ) {
    return error('The API failed.', transient);
  }
  if (status === 413 || /prompt is too long/i.test(detail)) {
    return error('This conversation no longer fits the model. Start a new one.', {
      remedy: 'newConversation',
    });
  }
  if (/^(image_|media_)/.test(code ?? '') || /^messages\.\d.*\bimage\b/i.test(detail)) {
    return error('The API rejected an image.', { remedy: 'newConversation', culprit: 'images' });
  }
  if (/different conversation|cannot be modified|invalid `?signature/i.test(detail)) {
    return error('The API rejected earlier thinking.', { remedy: 'newConversation', culprit: 'thinking' });
  }
  return error('The API rejected the request.', { remedy: 'settings' });
}
