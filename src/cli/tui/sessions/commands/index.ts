import type { SlashCommand } from '../../commands/command.js'
import { mcp } from '../../commands/mcp.js'
import { model, provider } from '../../commands/models.js'
import { copy, exit, help, type KeyHelp, mouse } from '../../commands/screen.js'
import type { SessionChat } from '../chat.js'
import { apply, diff } from './changes.js'
import { attach, save } from './files.js'
import { compact, fork, resume, rewind, startAfresh } from './sessions.js'

const KEYS: KeyHelp[] = [
  ['@PATH', 'Complete a path in the project'],
  ['!COMMAND', 'Run it in the sandbox yourself'],
]

export const COMMANDS: SlashCommand<SessionChat>[] = [
  ...[help(() => COMMANDS, KEYS), diff, apply, model, provider, mcp, attach, save],
  ...[rewind, fork, compact, startAfresh, resume, copy, mouse, exit('Leave; the session is kept')],
]
