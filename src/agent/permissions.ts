// Whether a call runs, asks first or is denied. These guard against mistakes; they are not a sandbox.
import type { Mode } from '../protocol/modes';
import type { Place } from '../system/workspace';
import type { Access, PreparedCall } from './tool';

export interface Question {
  /** For the user. */
  text: string;
  /** Set when the call asks in every mode: why it does. */
  caution?: string;
}

export function isForbidden(mode: Mode, access: Access): boolean {
  return mode === 'read' && access !== 'read';
}

const QUESTIONS: Record<Access, string> = {
  read: 'Let the model read this?',
  edit: 'Make this change?',
  test: 'Run the tests with this command?',
};

/** Undefined when the call may run unasked. */
export function questionFor(
  mode: Mode,
  access: Access,
  call: PreparedCall,
  wasApproved: boolean,
): Question | undefined {
  const caution = [cautionFor(access, call.place), call.caution].filter(Boolean).join(' ');
  if (caution) return { text: `${caution} ${QUESTIONS[access]}`, caution };
  return mode === 'approve' && access !== 'read' && !wasApproved ? { text: QUESTIONS[access] } : undefined;
}

function cautionFor(access: Access, place: Place): string | undefined {
  if (access === 'read' && place.isOutput) return undefined;
  if (place.root === undefined) {
    return place.real === place.path
      ? `${place.path} is outside the workspace.`
      : `${place.path} leads through a link to ${place.real}, outside the workspace.`;
  }
  if (place.isSecret) return `${place.label} may hold secrets.`;
  if (access === 'edit' && place.isConfiguration)
    return `${place.label} configures git or the editor, and can run code.`;
  return undefined;
}
