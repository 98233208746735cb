// What goes, or went, with a message.
import type { JSX } from 'preact';
import { linesLabel, type Attachment, type Focus } from '../../protocol/attachments';
import { FileLink, Icon, IconButton, postAndRefocus } from '../controls';

type Shown = Pick<Attachment, 'icon' | 'label' | 'image' | 'location' | 'problem'>;

export function DraftChips({
  focus,
  pasted,
}: {
  focus: Focus | undefined;
  pasted: Attachment[];
}): JSX.Element | null {
  if (!focus && pasted.length === 0) return null;
  return (
    <ul class="chips" aria-label="Goes with the message">
      {focus && (
        <Chip
          chip={{ icon: focus.isSelection ? 'selection' : 'file', label: focus.label + linesLabel(focus) }}
          onRemove={() => postAndRefocus({ type: 'removeChip' })}
        />
      )}
      {pasted.map((chip, index) => (
        <Chip chip={chip} onRemove={() => postAndRefocus({ type: 'removeChip', index })} />
      ))}
    </ul>
  );
}

export function SentChips({ attachments }: { attachments: Attachment[] }): JSX.Element {
  return (
    <>
      <ul class="chips" aria-label="Sent with the message">
        {attachments.map((chip) => (
          <Chip chip={chip} />
        ))}
      </ul>
      {[...new Set(attachments.map(({ problem }) => problem))].map(
        (problem) => problem && <small>Not sent: {problem}</small>,
      )}
    </>
  );
}

function Chip({ chip, onRemove }: { chip: Shown; onRemove?: () => void }): JSX.Element {
  const { icon, label, image, location, problem } = chip;
  const name = label.replace(/.+[\\/](?=.)/, '');
  return (
    <li class={problem ? 'chip unsent' : 'chip'} title={label}>
      {image ? (
        <img src={`data:${image.mediaType};base64,${image.base64}`} alt="" />
      ) : (
        <Icon name={problem ? 'warning' : icon} />
      )}
      {location ? <FileLink location={location}>{name}</FileLink> : <span>{name}</span>}
      {onRemove && <IconButton icon="close" label={`Remove ${name}`} onClick={onRemove} />}
    </li>
  );
}
