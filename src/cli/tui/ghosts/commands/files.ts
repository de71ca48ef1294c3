import { attachFile, foldersFrom, saveArtifact } from '../../commands/files.js'
import { pathsFrom } from '../../input/completion.js'
import { type GhostCommand, missing } from './command.js'

export const attach: GhostCommand = {
  name: 'attach',
  usage: 'PATH',
  summary: 'Attach a file to the next message',
  complete: (typed) => pathsFrom(typed),
  run: (chat, argument) => attachFile(chat, argument || missing(attach)),
}

export const download: GhostCommand = {
  name: 'download',
  usage: '[FOLDER]',
  summary: 'Save a file that the ghost has handed back',
  complete: foldersFrom,
  async run(chat, argument) {
    const { messages } = chat.ghost
    const offers = (await messages.list())
      .filter(({ steered }) => !steered)
      .flatMap(({ id, artifacts }) =>
        artifacts.map((one) => ({ ...one, read: () => messages.readArtifact(id, one.artifactId) })),
      )
    await saveArtifact(chat, offers, argument, process.cwd())
  },
}
