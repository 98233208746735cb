import * as vscode from 'vscode';
import { checkConnection } from '../conversation/check-connection';
import type { Endpoint } from '../conversation/connect';
import { REMEDY_LABELS, type Ending } from '../protocol/entries';
import { act } from './actions';
import { asPlainText, showError, withCancel } from './messages';

/** Resolves with the outcome as soon as it is shown. */
export async function showConnectionCheck(host: Endpoint): Promise<Ending | undefined> {
  const stopper = new AbortController();
  const ending = await withCancel('Checking the connection…', stopper, () =>
    checkConnection(host, stopper.signal),
  );
  if (stopper.signal.aborted) return undefined;
  tell(ending, host).catch(showError);
  return ending;
}

async function tell({ status, message = '', remedy = 'retry' }: Ending, host: Endpoint): Promise<unknown> {
  const text = asPlainText(message);
  if (status === 'done') return vscode.window.showInformationMessage(text);
  if (!(await vscode.window.showErrorMessage(text, REMEDY_LABELS[remedy]))) return undefined;
  return remedy === 'retry' ? showConnectionCheck(host) : act(remedy);
}
