import type { SlashCommand } from '../../commands/command.js'
import { mcp } from '../../commands/mcp.js'
import { model, provider } from '../../commands/models.js'
import { copy, exit, help, type KeyHelp, mouse } from '../../commands/screen.js'
import type { GhostChat } from '../chat.js'
import { attach, download } from './files.js'
import { ghosts, kill, reload, spawn, status, wake } from './lifecycle.js'
import { mail } from './mail.js'
import { schedules } from './schedules.js'
import { compact, rename, sessions, startAfresh } from './sessions.js'
import { diff, history, memory, merge, revert, save, search } from './vault.js'

const KEYS: KeyHelp[] = [
  ['Ctrl-G', 'List the ghosts. An open approval keeps waiting'],
  ['Alt-Up, Alt-Down', 'Go to the previous or the next ghost'],
  ['@PATH', 'Complete a path in the vault'],
]

export const COMMANDS: SlashCommand<GhostChat>[] = [
  ...[help(() => COMMANDS, KEYS), ghosts, spawn, status, mail, schedules, memory, search, history, diff, revert],
  ...[save, merge, sessions, startAfresh, rename, compact, model, provider, mcp, attach, download],
  ...[reload, wake, kill, copy, mouse, exit('Leave; the ghosts go on')],
]
