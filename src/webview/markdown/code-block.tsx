import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { CopyButton } from '../controls';
import { highlight } from './highlight';

export function CodeBlock({
  code,
  language = '',
  label,
}: {
  code: string;
  language?: string;
  label?: string;
}): JSX.Element {
  const html = useMemo(() => highlight(code, language), [code, language]);
  return (
    <div class="code-block">
      <div class="code-title">
        <span>{label ?? language}</span>
        <CopyButton text={code} />
      </div>
      <pre tabIndex={0}>
        {html === undefined ? (
          <code key="plain">{code}</code>
        ) : (
          <code dangerouslySetInnerHTML={{ __html: html }} />
        )}
      </pre>
    </div>
  );
}
