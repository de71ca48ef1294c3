import { HutchError } from '../../../../protocol/errors.js'
import { Session } from '../../../../sdk/session.js'
import { runHutch } from '../../commands/child.js'
import type { SlashCommand } from '../../commands/command.js'
import { attachFile, foldersFrom, saveArtifact } from '../../commands/files.js'
import { pathsFrom } from '../../input/completion.js'
import type { SessionChat } from '../chat.js'

async function showOwnScreen(chat: SessionChat): Promise<void> {
  const { session, conversation } = chat
  const harness = (await Session.harnesses()).find(({ name }) => name === session.harness)
  if (!harness?.capabilities.includes('attach'))
    throw new HutchError(
      'unsupported',
      `${session.harness} has no screen of its own.`,
      '"/attach PATH" attaches a file.',
    )
  if (conversation.isRunning) throw new HutchError('busy', 'A turn is running.', 'Wait for it, or press Esc.')
  await runHutch(chat, ['attach', session.id], { wipes: true })
  await conversation.refresh()
  chat.transcript.say(`Back from the screen of ${session.harness}.`)
}

export const attach: SlashCommand<SessionChat> = {
  name: 'attach',
  usage: '[PATH]',
  summary: "Attach a file; alone, open the harness's own screen",
  complete: (typed) => pathsFrom(typed),
  run: (chat, argument) => (argument ? attachFile(chat, argument) : showOwnScreen(chat)),
}

export const save: SlashCommand<SessionChat> = {
  name: 'save',
  usage: '[FOLDER]',
  summary: 'Save a file that the agent has handed back',
  complete: foldersFrom,
  async run(chat, argument) {
    const { session } = chat
    const offers = (await session.artifacts()).map((one) => ({
      ...one,
      read: () => session.readArtifact(one.artifactId),
    }))
    await saveArtifact(chat, offers, argument, session.dir)
  },
}
