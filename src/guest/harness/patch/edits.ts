// What a patch asks for, whichever format it was written in.

export interface HunkLine {
  kind: ' ' | '-' | '+'
  text: string
}

export interface Hunk {
  lines: HunkLine[]
  /** The line of the old file at which the header says that it starts. Only a hint. */
  start?: number
  /** What git writes after the numbers: the start of a line somewhere above. Only a hint. */
  heading?: string | undefined
  /** Lines, such as a function's signature, that the hunk comes after. */
  anchors: string[]
  /** It belongs at the end of the file. */
  atEnd?: boolean
  /** Which sides had "\ No newline at end of file". */
  noFinalNewline?: { old?: boolean; new?: boolean }
}

/** A new file has no `from`, a deleted one has no `to`, and a renamed one has two that differ. */
export interface FileEdit {
  from?: string
  to?: string
  /** `from` stays. */
  copy?: boolean
  executable?: boolean
  hunks: Hunk[]
}

/** Why a patch cannot be applied, written for the model that wrote it. */
export class PatchError extends Error {}
