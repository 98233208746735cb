// Which connections get out of the sandbox. The proxy asks about each.
import { allowed, covers, isSandboxRule, ruleFor, valuesIn, type Rules } from './allowances';
import { listeningPorts, PortRelays } from './ports';

/** A program does not wait for ever, and nor should a run that the user has left alone. */
const ANSWER_MS = 60_000;
/** For one command. */
const MAX_ANSWERS = 100;

/** Asks the user whether to allow what that rule would. It rejects when `signal` aborts. */
export type AskToConnect = (rule: string, signal: AbortSignal) => Promise<boolean>;

interface RunningCommand {
  /** Missing for one in the background, which can outlive the turn that could ask. */
  over?: AbortSignal;
  /** By rule, for each connection that no rule allows. */
  answers: Map<string, Promise<boolean>>;
}

export class Network {
  readonly relays = new PortRelays();
  private readonly commands = new Set<RunningCommand>();
  /** An answer holds for the turn, so that the test runs which a verdict compares have the same network. */
  private readonly answers = new Map<string, boolean>();

  constructor(
    private readonly rules: () => Rules,
    private readonly ask: AskToConnect,
  ) {}

  /** On macOS, `all` is the only way to let a command listen, and knows no exceptions. */
  get allowedPorts(): number[] | 'all' {
    const rules = this.rules();
    const given = allowed(rules, 'port');
    if (given.includes('*') && process.platform === 'darwin' && valuesIn(rules.deny, 'port').length === 0)
      return 'all';
    const ports = given.flatMap((port) => (port === '*' ? listeningPorts() : Number(port)));
    return ports.filter((port) => !covers(rules.deny, `port:${port}`) && !this.relays.owns(port));
  }

  startTurn(): void {
    this.answers.clear();
  }

  wouldAnswerAlike(answers: Record<string, boolean>): boolean {
    return Object.entries(answers).every(([rule, isAllowed]) => this.answers.get(rule) === isAllowed);
  }

  /** Gives a function for when the command is over. That withdraws its questions, and gives the answers. */
  join(isBackground: boolean): () => Promise<Record<string, boolean>> {
    const stopper = new AbortController();
    const command: RunningCommand = { over: isBackground ? undefined : stopper.signal, answers: new Map() };
    this.commands.add(command);
    return async () => {
      this.commands.delete(command);
      stopper.abort();
      const answers = [...command.answers].map(async ([rule, answer]) => [rule, await answer] as const);
      return Object.fromEntries(await Promise.all(answers));
    };
  }

  /** The proxy does not say whose connection it is. It counts as the one in the foreground, or else as the newest. */
  readonly mayConnect = async (host: string, port: number): Promise<boolean> => {
    if (host === '127.0.0.1' && this.relays.owns(port)) return true;
    const [rule, { allow, deny }, commands] = [ruleFor(host, port), this.rules(), [...this.commands]];
    const isDenied = covers(deny, rule);
    if (!isDenied && covers(allow, rule)) return true;
    const { over, answers } = commands.findLast(({ over }) => over) ?? commands.at(-1) ?? {};
    if (!answers || answers.size >= MAX_ANSWERS) return false;
    if (isDenied || !isSandboxRule(rule)) this.answers.set(rule, false);
    // One question at a time, and one for all connections to that host.
    const answer =
      (over && answers.get(rule)) || Promise.all(answers.values()).then(() => this.answerFor(rule, over));
    answers.set(rule, answer);
    return answer;
  };

  private async answerFor(rule: string, over: AbortSignal | undefined): Promise<boolean> {
    if (!over || this.answers.has(rule)) return this.answers.get(rule) ?? false;
    const impatience = AbortSignal.timeout(ANSWER_MS);
    const answer = await this.ask(rule, AbortSignal.any([over, impatience])).catch(() => undefined);
    // A command that gave up at once has left the user no time.
    if (answer !== undefined || impatience.aborted) this.answers.set(rule, answer ?? false);
    return answer ?? false;
  }
}
