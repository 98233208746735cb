// What a server is given that must not show in its log, its errors or its results.
import type { Address, Command } from './launch';

const SECRET_NAME =
  /(^|[_-])(auth|authorization|(api)?key|token|secret|pass|passw(or)?d|pat|cookie|credentials?)$/i;
const IN_ADDRESS = /(?<=\/\/[^/:@\s]*:)[^/@\s]+(?=@)/g;
const IN_PAIR = /(?:^|[?&;\s])([\w-]+)[=:] ?((?:Bearer )?[^&;\s]+)/g;

export function secretsIn(launch: Command | Address): string[] {
  const [named, texts] =
    'url' in launch
      ? [Object.entries({ ...launch.headers, secret: launch.oauth.clientSecret }), [launch.url]]
      : [
          [
            ...Object.entries(launch.env),
            ...launch.args.map((flag, index) => [flag, launch.args[index + 1]]),
          ],
          launch.args,
        ];
  const all = [...texts, ...named.map(([, value = '']) => value)].join('\n');
  const pairs = [...named, ...[...all.matchAll(IN_PAIR)].map((match) => match.slice(1))];
  const values = pairs.flatMap(([name = '', value = '']) =>
    SECRET_NAME.test(name) ? value.replace(/^(Bearer|Basic|token) /i, '') : [],
  );
  return [...values, ...(all.match(IN_ADDRESS) ?? [])].filter(canBeHidden);
}

/** Blanking out a password such as `postgres`, or a path, would garble ordinary text. */
export function canBeHidden(secret: string): boolean {
  return !/^([A-Z]?[a-z_-]{0,19}|[A-Z_-]{1,19}|([a-z]:)?[\\/~].*[\\/].*)$/.test(secret);
}
