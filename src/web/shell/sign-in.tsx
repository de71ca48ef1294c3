import type { ReactNode } from 'react'
import { HutchError } from '../../protocol/errors.js'
import { APP_PATH } from '../../protocol/sandbox-names.js'
import type { SignedIn } from '../../protocol/web-api.js'
import { call, refusal, token } from '../api/client.js'
import { Store, useStore } from '../live/store.js'
import { Code } from '../text/code.js'
import { Field, Form } from '../ui/form.js'
import { Problem } from '../ui/states.js'

export const isSigningIn = new Store(false)

/** Takes the code of a one-time link out of the address, and trades it for a token. */
export async function followLink(): Promise<void> {
  const [, bearer] = /^#link=(\w+)$/.exec(location.hash) ?? []
  if (!bearer) return
  history.replaceState(null, '', location.pathname)
  isSigningIn.set(true)
  await call<SignedIn>('POST', '/web/sign-ins', { bearer }).then(
    (answer) => token.set(answer.token),
    (error) => token.get() || refusal.set(error),
  )
  isSigningIn.set(false)
}

async function signInWith(bearer: string): Promise<void> {
  if (!/^\w+$/.test(bearer)) throw new HutchError('invalid_argument', 'That is not a key.', 'One begins with hutch_.')
  await call('GET', '/key', { bearer })
  token.set(bearer)
}

export const SignIn = (): ReactNode => (
  <main className="gate">
    <div className="card stack">
      <img src={`${APP_PATH}/icon.svg`} alt="" width={48} height={48} />
      <h1>Sign in to Hutch</h1>
      <Problem error={useStore(refusal)} />
      <p>On the daemon's own machine, this opens the app already signed in:</p>
      <Code text="hutch web" />
      <Form submit="Sign in" run={(typed) => signInWith(typed('key'))}>
        <Field
          label="Or use a key"
          name="key"
          type="password"
          required
          hint={
            <>
              Its owner makes one with <code>hutch keys create</code>.
            </>
          }
        />
      </Form>
    </div>
  </main>
)
