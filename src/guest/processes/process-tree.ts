/** A command and all that it starts, which neither `setsid` nor a double fork leaves. Disposing lets them live on. */
export interface ProcessTree extends Disposable {
  /** Runs `spawn` so that its child is born in the tree, and so cannot fork outside it. */
  adopt<T>(spawn: () => T): T
  kill(): void
}
