// What the daemon starts in order to apply a diff for the app. It takes one line of JSON, and prints another.
import type { Applied } from '../protocol/diff-api.js'
import { HutchError } from '../protocol/errors.js'
import { Session } from '../sdk/session.js'

async function apply({ sessionId, id, branch }: { sessionId: string; id: string; branch?: string }): Promise<Applied> {
  await using session = await Session.resume(sessionId, { onProgress() {} })
  if (branch === undefined) return { ...(await session.apply({ id })), notices: [] }
  const { tip, notices } = await session.apply({ id, branch })
  return { files: [], merged: [], notices, ...(tip && { branch }) }
}

const outcome = await apply(JSON.parse(process.argv[2] ?? '')).then(
  (result) => ({ result }),
  (thrown) => ({ error: HutchError.from(thrown) }),
)
console.log(JSON.stringify(outcome))
