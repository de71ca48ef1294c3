import { lstatSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import { readAttachments } from '../../../sdk/attachments.js'
import { Session } from '../../../sdk/session.js'
import { sizeOf } from '../../format.js'
import { saveNew } from '../../save.js'
import type { Chat } from '../chat.js'
import { picker } from '../dialogs/picker.js'
import { hostPath, pathsFrom } from '../input/completion.js'
import { runHutch } from './child.js'
import type { SlashCommand } from './command.js'

/** Not the project's own root, where a new file with the right name would be run by some tool. */
const ARTIFACTS = 'hutch-artifacts'

async function showOwnScreen(chat: Chat): Promise<void> {
  const { session, conversation } = chat
  const harness = (await Session.harnesses()).find(({ name }) => name === session.harness)
  if (!harness?.capabilities.includes('attach'))
    throw new HutchError(
      'unsupported',
      `${session.harness} has no screen of its own.`,
      '"/attach PATH" attaches a file.',
    )
  if (conversation.isRunning) throw new HutchError('busy', 'A turn is running.', 'Wait for it, or press Esc.')
  await runHutch(chat, ['attach', session.id])
  await conversation.refresh()
  chat.transcript.say(`Back from the screen of ${session.harness}.`)
}

export const attach: SlashCommand = {
  name: 'attach',
  usage: '[PATH]',
  summary: "Attach a file; alone, open the harness's own screen",
  complete: (typed) => pathsFrom(typed),
  async run(chat, argument) {
    if (!argument) return showOwnScreen(chat)
    const attachments = [...new Set([...chat.attachments, hostPath(argument)])]
    // What is wrong with a file is said now, and not once the message has been written.
    readAttachments(attachments)
    chat.attachments = attachments
  },
}

export const save: SlashCommand = {
  name: 'save',
  usage: '[FOLDER]',
  summary: 'Save a file that the agent has handed back',
  complete: (typed) => pathsFrom(typed).filter((path) => path.endsWith('/')),
  async run({ session, dialogs, transcript, tasks }, argument) {
    const items = (await session.artifacts()).toReversed().map((artifact) => ({
      ...{ label: inline(artifact.name), value: artifact },
      detail: `${sizeOf(artifact.size)}, turn ${artifact.turn}`,
    }))
    if (items.length === 0) return transcript.say('The agent has handed back no file.')
    const artifact = await dialogs.open(picker('Save', items))
    if (!artifact) return
    const bytes = await tasks.finish('Saving', () => session.readArtifact(artifact.artifactId))
    const folder = argument ? hostPath(argument) : join(session.dir, ARTIFACTS)
    makeFolder(folder, Boolean(argument))
    transcript.say(`Saved ${inline(saveNew(folder, artifact.name, bytes))}`)
  },
}

/** An applied diff could have put a symlink in the usual folder's place. */
function makeFolder(folder: string, isChosen: boolean): void {
  if (!isChosen && lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink())
    throw new HutchError('unsafe_path', `${inline(folder)} is a symlink.`, 'Name a folder: /save FOLDER')
  mkdirSync(folder, { recursive: true })
}
