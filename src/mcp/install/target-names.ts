// Kept apart from the targets so that the CLI's flags load no parser.

export const TARGET_NAMES = ['claude', 'codex', 'cursor', 'vscode'] as const
export type TargetName = (typeof TARGET_NAMES)[number]
