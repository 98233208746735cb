export const MODES = ['read', 'approve', 'edit', 'auto'] as const;
export type Mode = (typeof MODES)[number];

export const MODE_LABELS: Record<Mode, string> = {
  read: 'Read only',
  approve: 'Approve each change',
  edit: 'Auto-edit',
  auto: 'Full auto',
};
