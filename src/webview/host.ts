// The panel's side of the channel to the extension host.
import { useState } from 'preact/hooks';
import type { PanelMessage } from '../protocol/messages';

declare function acquireVsCodeApi(): {
  postMessage(message: PanelMessage): void;
  getState(): Record<string, unknown> | undefined;
  setState(state: Record<string, unknown>): void;
};

const api = acquireVsCodeApi();

export function post(message: PanelMessage): void {
  api.postMessage(message);
}

/** For small things, such as which rows are open, that should survive when moving the panel reloads it. */
export const memory = {
  get: <Value>(name: string): Value | undefined => api.getState()?.[name] as Value | undefined,
  set: (name: string, value: unknown): void => api.setState({ ...api.getState(), [name]: value }),
  /** Row keys repeat from one conversation to the next. After a reload, the host finds a tab's conversation by this. */
  startOn: (conversation: string): void => api.setState({ conversation }),
};

export function useRemembered<Value>(name: string, initial: Value): [Value, (value: Value) => void] {
  const [value, setValue] = useState<Value>(() => memory.get<Value>(name) ?? initial);
  const remember = (next: Value): void => {
    memory.set(name, next);
    setValue(next);
  };
  return [value, remember];
}
