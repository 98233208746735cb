// The commands that act on one conversation: that of the panel they came from, or else of the one used last.
import type { Chat } from './chat';
import { exportConversation, HistoryPicker } from './history-picker';
import type { Panel, Panels } from './panels';
import type { Session } from './session';

/** A button in the side bar's title passes nothing that tells it from the palette, so it has a command of its own. */
const IN_SIDE_BAR = [
  'fixUntilTestsPass',
  'newConversation',
  'showHistory',
  'openInEditor',
  'exportConversation',
];

type Command = (argument?: unknown) => Promise<unknown>;

export function conversationCommands(session: Session, panels: Panels): Record<string, Command> {
  const history = new HistoryPicker(session, panels);
  const inSight =
    (run: (chat: Chat, text?: string) => unknown) =>
    async (panel: Panel, argument: unknown): Promise<unknown> => {
      await panel.reveal();
      return run(panel.chat, typeof argument === 'string' ? argument : undefined);
    };
  const byPlace: Record<string, (panel: Panel, argument: unknown) => unknown> = {
    open: inSight((chat, prompt) => (prompt === undefined ? undefined : chat.send(prompt))),
    fixUntilTestsPass: inSight((chat, instructions) => chat.fix({ instructions })),
    runTests: inSight(({ conversation }) => conversation.runTests()),
    verify: inSight(({ conversation }) => conversation.verify()),
    compact: inSight(({ conversation }, focus) => conversation.compact(focus)),
    newConversation: (panel) => Promise.all([panels.replace(session.open(), panel), panel.reveal()]),
    openInEditor: ({ chat }) => void panels.openTab(chat),
    showHistory: (panel) => history.show(panel),
    reopenConversation: ({ chat }) => panels.reopen(chat),
    exportConversation: ({ chat }) => exportConversation(chat.conversation, session),
    // With none at work in sight, the user means whatever is.
    stop: ({ chat }) =>
      chat.transcript.activity.busy
        ? chat.conversation.stop()
        : session.inEach(({ conversation }) => conversation.stop()),
  };

  const commands: Record<string, Command> = {};
  for (const [name, run] of Object.entries(byPlace)) {
    commands[name] = async (argument) => run(await panels.panelFor(argument), argument);
    if (IN_SIDE_BAR.includes(name))
      commands[`sideBar.${name}`] = async () => run(await panels.sideBar(), undefined);
  }
  return commands;
}
