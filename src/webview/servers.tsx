// The MCP servers that need something of the user, and the way to all of them.
import type { JSX } from 'preact';
import { STATE_LABELS, type ServerAction, type ServerState, type ServerView } from '../protocol/servers';
import { count, withHiddenShown } from '../protocol/wording';
import { Icon, IconButton, isRepeatClick, postAndRefocus } from './controls';
import { post } from './host';
import { Exactly } from './rows/preview';

/** In the order that they are shown. */
const UNREADY: ServerState[] = ['needsInput', 'needsSignIn', 'failed', 'starting'];
/** More than this may not show without scrolling. */
const SHORT_CHARS = 120;
const REMEDIES: Partial<Record<ServerState, [ServerAction, label: string]>> = {
  failed: ['restart', 'Restart'],
  needsInput: ['restart', 'Enter it'],
  needsSignIn: ['signIn', 'Sign in'],
};

export function ServersButton({ servers }: { servers: ServerView[] }): JSX.Element | null {
  if (servers.length === 0) return null;
  const label = `MCP servers: ${servers.filter(({ state }) => state === 'running').length} of ${servers.length} running`;
  return (
    <IconButton icon="plug" label={label} onClick={() => post({ type: 'act', action: 'manageServers' })} />
  );
}

export function ServerTray({ servers }: { servers: ServerView[] }): JSX.Element | null {
  const unapproved = servers.filter(({ state }) => state === 'unapproved');
  const unready = UNREADY.flatMap((wanted) => servers.filter(({ state }) => state === wanted));
  if (unapproved.length + unready.length === 0) return null;
  return (
    <section class="tray servers" aria-label="MCP servers">
      {unapproved[0] && (
        <Request key={unapproved[0].id} server={unapproved[0]} others={unapproved.length - 1} />
      )}
      {unready.length > 0 && (
        <ul>
          {unready.map((server) => (
            <Unready key={server.id} server={server} />
          ))}
        </ul>
      )}
    </section>
  );
}

function acting(id: string, action: ServerAction): (event: UIEvent) => void {
  return (event) => void (isRepeatClick(event) || postAndRefocus({ type: 'server', id, action }));
}

function Request({
  server: { id, name, source, launch = [] },
  others,
}: {
  server: ServerView;
  others: number;
}): JSX.Element {
  const chars = launch.join('').length;
  return (
    <div class="request" role="group" aria-label={`Start the MCP server ${name}?`}>
      <p>
        Start the MCP server <strong>{withHiddenShown(name)}</strong> of {withHiddenShown(source)}? It runs
        with your rights.
      </p>
      <div class="preview command" role="group" aria-label="What it starts" tabIndex={0}>
        {launch.map((line) => (
          <div>
            <Exactly text={line.replaceAll('\n', '⏎')} />
          </div>
        ))}
      </div>
      {(chars > SHORT_CHARS || launch.length > 3) && (
        <div class="place">
          {count(launch.length, 'line')}, {chars} characters in all
        </div>
      )}
      <div class="buttons">
        <button class="button" onClick={acting(id, 'approve')}>
          Start server
        </button>
        <button class="button secondary" onClick={acting(id, 'turnOff')}>
          Turn off
        </button>
        {others > 0 && <span class="quiet">{others} more</span>}
      </div>
    </div>
  );
}

function Unready({ server: { id, name, state, problem, isBroken } }: { server: ServerView }): JSX.Element {
  const [action, label] = isBroken ? (['open', 'Open'] as const) : (REMEDIES[state] ?? []);
  return (
    <li>
      <div class="tray-row">
        <Icon name={state === 'starting' ? 'loading' : 'warning'} spin={state === 'starting'} />
        <span class="name" title={`${name} ${STATE_LABELS[state]}`}>
          <span>{withHiddenShown(name)}</span>
          <span class="quiet">{STATE_LABELS[state]}</span>
        </span>
        {action && (
          <button class="link" onClick={acting(id, action)}>
            {label}
          </button>
        )}
        <IconButton icon="output" label={`Show the log of ${name}`} onClick={acting(id, 'showLog')} />
        <IconButton icon="close" label={`Turn off ${name}`} onClick={acting(id, 'turnOff')} />
      </div>
      {state === 'failed' && (
        <p class="problem" title={problem}>
          {problem}
        </p>
      )}
    </li>
  );
}
