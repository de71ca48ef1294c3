import { LockKeyhole, Plus, Trash2 } from 'lucide-react'
import type { ReactNode } from 'react'
import type { CredentialInfo } from '../../protocol/settings-api.js'
import { call, path } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { Ask } from '../ui/dialog.js'
import { Field } from '../ui/form.js'
import { Item, Section } from '../ui/page.js'
import { Empty, Loaded } from '../ui/states.js'
import { When } from '../ui/time.js'
import { storeSecret } from './changes.js'

export function Secrets(): ReactNode {
  const setting = (
    <Ask
      button="Set a secret"
      look={{ kind: 'primary', icon: Plus }}
      title="Set a secret"
      submit="Store"
      run={(typed) => storeSecret(typed('name'), typed('value'))}
    >
      <Field
        label="Name"
        name="name"
        required
        placeholder="GITHUB_TOKEN"
        hint="One that has this name already is replaced."
      />
      <Field label="Value" name="value" type="password" required hint="It cannot be read back, here or by a guest." />
    </Ask>
  )
  return (
    <Section title="Secrets" action={setting}>
      <Loaded from={useGet<CredentialInfo[]>('/credentials')}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={LockKeyhole} title="No secrets">
              A guest gets a placeholder, which the host replaces on the way to the hosts that you name.
            </Empty>
          ) : (
            <ul className="list">
              {all.map((one) => (
                <Secret key={one.reference} {...one} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Section>
  )
}

function Secret({ reference, storedAt, usedBy }: CredentialInfo): ReactNode {
  const use = usedBy.length > 0 && ` · used by ${usedBy.join(', ')}`
  return (
    <Item
      lead={<LockKeyhole />}
      title={<span className="mono">{reference}</span>}
      about={
        <>
          {storedAt ? (
            <>
              Stored <When time={storedAt} />
            </>
          ) : (
            'Kept elsewhere'
          )}
          {use}
        </>
      }
    >
      {storedAt && (
        <Ask
          look={{ icon: Trash2, label: `Delete ${reference}` }}
          title="Delete this secret?"
          submit="Delete"
          isDangerous
          run={() => call('DELETE', path`/credentials/${reference}`)}
        >
          <p>
            Whatever uses <code>{reference}</code> fails until you set it again.
          </p>
        </Ask>
      )}
    </Item>
  )
}
