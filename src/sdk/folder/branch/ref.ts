import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import { requireFolder } from '../apply.js'
import { type Checkout, checkoutOf } from '../checkout.js'
import { complaintOf, git } from '../git.js'

const MAX_NAME_BYTES = 200

/** The checkout of `root`, provided that it can be given a new branch of this name. */
export async function requireNewBranch(root: string, name: string): Promise<Checkout> {
  requireFolder(root)
  const checkout = await checkoutOf(root)
  if (!checkout) {
    const message = `No branch was made. ${root} is not part of a git repository.`
    throw new HutchError('invalid_argument', message, 'Apply to the folder.')
  }
  if (!(await isValid(root, name))) {
    const message = `"${inline(String(name))}" is not a valid name for a branch.`
    throw new HutchError('invalid_argument', message, 'Choose one such as fix/login.')
  }
  // The current branch has no ref before its first commit. Making that would move HEAD.
  const names = [
    checkout.branch,
    ...(await git(root, 'for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads')).split('\n'),
  ]
  const taken = names.find((one) => one && (`${one}/`.startsWith(`${name}/`) || name.startsWith(`${one}/`)))
  if (!taken) return checkout
  const problem = taken === name ? 'exists already' : `is in the way of ${inline(name)}`
  throw new HutchError(
    'conflict',
    `No branch was made. The branch ${inline(taken)} ${problem}.`,
    'Choose another name.',
  )
}

async function isValid(root: string, name: string): Promise<boolean> {
  if (typeof name !== 'string' || Buffer.byteLength(name) > MAX_NAME_BYTES || /^(-|refs\/|HEAD$|@$)|\0/.test(name))
    return false
  return git(root, 'check-ref-format', `refs/heads/${name}`).then(
    () => true,
    () => false,
  )
}

/** The empty old value has git refuse a branch that was made meanwhile. */
export async function createBranch(root: string, name: string, tip: string): Promise<void> {
  await git(root, 'update-ref', '--no-deref', '-m', 'hutch apply', `refs/heads/${name}`, tip, '').catch((error) => {
    const message = `No branch was made. git says: ${inline(complaintOf(error))}`
    throw new HutchError('conflict', message, 'Choose another name, or try again.')
  })
}
