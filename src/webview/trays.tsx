// What outlasts a turn, kept in sight above the message box.
import type { JSX } from 'preact';
import type { Pending, PendingFile } from '../protocol/changes';
import type { BackgroundCommand } from '../protocol/events';
import { count } from '../protocol/wording';
import { FileLink, Icon, IconButton, isRepeatClick, postAndRefocus } from './controls';
import { post, useRemembered } from './host';

const CHANGE_ICONS: Record<PendingFile['change'], string> = {
  added: 'diff-added',
  changed: 'diff-modified',
  deleted: 'diff-removed',
};

export function BackgroundCommands({ commands }: { commands: BackgroundCommand[] }): JSX.Element | null {
  if (commands.length === 0) return null;
  return (
    <section class="tray" aria-label="Running in the background">
      {commands.map(({ pid, command, logPath }) => (
        <div class="tray-row" key={pid}>
          <Icon name="server-process" />
          <span class="name">
            <FileLink location={{ path: logPath }}>{command}</FileLink>
          </span>
          <IconButton
            icon="debug-stop"
            label={`Stop ${command}`}
            onClick={() => postAndRefocus({ type: 'stopBackground', pid })}
          />
        </div>
      ))}
    </section>
  );
}

export function ChangedFiles({ pending }: { pending: Pending }): JSX.Element | null {
  const [isOpen, setOpen] = useRemembered('open changed files', true);
  const { total, first } = pending;
  if (total === 0) return null;
  return (
    <section class="tray" aria-label="Changed files">
      <div class="tray-row">
        <button class="name" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name={isOpen ? 'chevron-down' : 'chevron-right'} />
          <span>{count(total, 'changed file')}</span>
        </button>
        <LineCounts {...pending} />
        <IconButton
          icon="diff-multiple"
          label="Show all changes"
          onClick={() => post({ type: 'review', action: 'show' })}
        />
        <KeepAndUndo what="all" />
      </div>
      {isOpen && (
        <ul>
          {first.map((file) => (
            <FileRow key={file.path} file={file} />
          ))}
          {total > first.length && <li class="tray-row quiet">and {total - first.length} more</li>}
        </ul>
      )}
    </section>
  );
}

function FileRow({ file }: { file: PendingFile }): JSX.Element {
  const { path, name, change } = file;
  const nameAt = Math.max(name.lastIndexOf('/'), name.lastIndexOf('\\')) + 1;
  return (
    <li class="tray-row">
      <button
        class="name"
        title={`${name}, ${change}`}
        onClick={() => post({ type: 'review', action: 'show', path })}
      >
        <Icon name={CHANGE_ICONS[change]} />
        <span class={change}>{name.slice(nameAt)}</span>
        <span class="quiet">{name.slice(0, Math.max(nameAt - 1, 0))}</span>
        <span class="unseen">{change}</span>
      </button>
      <LineCounts {...file} />
      <KeepAndUndo what={name} path={path} />
    </li>
  );
}

function LineCounts({ added, removed }: { added: number; removed: number }): JSX.Element {
  return (
    <span class="line-counts">
      <span class="good">+{added}</span> <span class="bad">−{removed}</span>
    </span>
  );
}

function KeepAndUndo({ what, path }: { what: string; path?: string }): JSX.Element {
  const act = (action: 'keep' | 'undo', event: UIEvent): void => {
    if (!isRepeatClick(event)) postAndRefocus({ type: 'review', action, path });
  };
  return (
    <>
      <IconButton icon="check" label={`Keep ${what}`} onClick={(event) => act('keep', event)} />
      <IconButton icon="discard" label={`Undo ${what}`} onClick={(event) => act('undo', event)} />
    </>
  );
}
