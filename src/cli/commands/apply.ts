import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import { sayLeftOut, summarise } from '../diff-view.js'
import { resumeSession } from '../open.js'
import { canAsk, confirm, plural, print, printJson, say } from '../terminal.js'

export async function apply(id: string, flags: { yes?: boolean; diff?: string; json?: boolean }): Promise<void> {
  await using session = await resumeSession(id)
  const diff = await session.diff()
  if (flags.diff !== undefined && flags.diff !== diff.id) {
    throw new HutchError(
      'stale_diff',
      `The changes are no longer those of the diff ${flags.diff}.`,
      'Review them again.',
    )
  }
  say(summarise(diff))
  sayLeftOut(diff)

  const folder = inline(session.dir)
  if (diff.files.length > 0 && !flags.yes) {
    if (!canAsk()) {
      throw new HutchError(
        'invalid_argument',
        'Nothing was applied, since there is no terminal to ask on.',
        'Add --yes.',
      )
    }
    if (!(await confirm(`Apply to ${folder}?`)))
      throw new HutchError('cancelled', 'Nothing was applied.', 'The session keeps its changes.')
  }
  // The files are moved in one synchronous run, which a handled signal cannot cut in two.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => {})
  const result = await session.apply(diff)
  if (flags.json) return printJson(result)
  for (const path of result.merged) print(`Merged with your own changes: ${inline(path)}`)
  if (result.files.length > 0) print(`Applied ${plural(result.files.length, 'file')} to ${folder}`)
}
