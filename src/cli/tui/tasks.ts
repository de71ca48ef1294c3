export interface Task {
  label: string
  readonly startedAt: number
  canCancel: boolean
  readonly signal: AbortSignal
}

/** What the user is waiting for. The latest is shown, and is the one that Esc ends. */
export class Tasks {
  readonly #running = new Map<Task, AbortController>()

  constructor(private readonly redraw: () => void) {}

  get latest(): Task | undefined {
    return [...this.#running.keys()].at(-1)
  }

  async run<Result>(label: string, work: (task: Task) => Promise<Result>, canCancel = true): Promise<Result> {
    const controller = new AbortController()
    const task = { label, startedAt: Date.now(), canCancel, signal: controller.signal }
    this.#running.set(task, controller)
    this.redraw()
    try {
      return await work(task)
    } finally {
      this.#running.delete(task)
      this.redraw()
    }
  }

  /** For work that cannot be stopped half way. */
  finish<Result>(label: string, work: () => Promise<Result>): Promise<Result> {
    return this.run(label, work, false)
  }

  /** Returns whether there was anything to cancel. */
  cancel(task = this.latest): boolean {
    if (!task?.canCancel) return false
    Object.assign(task, { label: 'Cancelling', canCancel: false })
    this.#running.get(task)?.abort()
    return true
  }

  cancelAll(): void {
    for (const task of this.#running.keys()) this.cancel(task)
  }
}
