import { Commands } from './commands.js'
import { Files } from './files.js'
import type { SandboxLink } from './link.js'

/** An isolated Linux machine with no network. Relative paths start at /workspace. */
export class Sandbox {
  readonly id: string
  readonly commands: Commands
  readonly files: Files

  /** A sandbox comes from its session, as `session.sandbox`. */
  constructor(link: SandboxLink) {
    this.id = link.id
    this.commands = new Commands(link)
    this.files = new Files(link)
  }
}
