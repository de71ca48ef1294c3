import type { Stats } from 'node:fs'
import type { GuestContext } from '../../protocol/schemas.js'

/** The agent's own folder on the sandbox's disk. */
export const STATE = '/var/lib/hutch'

/** Longer than a tick of the clock that stamps files. A file written twice within one tick keeps its stamp. */
export const SETTLE_MS = 20

export interface Opening {
  /** The disk has had another source. Nothing of that may hide a file of this one. */
  replaces: boolean
}

/** A session's copy of the source, and what can be told of its changes without reading it. */
export interface Workspace {
  context: GuestContext
  /** Resolves when all that was written would outlast the machine. */
  flush(): Promise<void>
  /** Make one for each look. */
  survey(): {
    /** Whether a path, with all that is under it, is certain to be as in the source. */
    isUntouched(path: string): boolean
    /** The source's other files. */
    sourcePaths: Iterable<string>
    /** The stamps that files had when they came in, where those are known. */
    stamps: [path: string, stamp: string][]
  }
}

/** Changes whenever the file does: `user` can set a file's modification time, but not its change time. */
export const stampOf = ({ ino, size, ctimeMs }: Stats, ignored: boolean): string =>
  `${ino}:${size}:${ctimeMs}:${ignored}`
