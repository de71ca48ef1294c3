// Each view's address.
import { Compass } from 'lucide-react'
import type { ReactNode } from 'react'
import { Link, Redirect, Route, Switch } from 'wouter'
import { ApprovalsPage } from '../approvals/approvals-page.js'
import { GhostPage } from '../ghosts/ghost-page.js'
import { GhostsPage } from '../ghosts/ghosts-page.js'
import { MailPage } from '../mail/mail-page.js'
import { ThreadPage } from '../mail/thread-page.js'
import { SandboxPage } from '../sandboxes/sandbox-page.js'
import { SandboxesPage } from '../sandboxes/sandboxes-page.js'
import { SessionPage } from '../sessions/session-page.js'
import { SessionsPage } from '../sessions/sessions-page.js'
import { SettingsPage } from '../settings/settings-page.js'
import { BuildPage } from '../templates/build-page.js'
import { TemplatesPage } from '../templates/templates-page.js'
import { TrustPage } from '../trust/trust-page.js'
import { Body, Item, Page } from '../ui/page.js'
import { Empty } from '../ui/states.js'
import { Count } from '../ui/tag.js'
import { usePlaces } from './places.js'

export const IN_THE_BAR = 4

export const Views = (): ReactNode => (
  <Switch>
    <Route path="/">
      <Redirect to="/ghosts" replace />
    </Route>
    <Route path="/ghosts" component={GhostsPage} />
    <Route path="/ghosts/:name/:tab?">{({ name, tab }) => <GhostPage key={name} name={name} tab={tab} />}</Route>
    <Route path="/sessions" component={SessionsPage} />
    <Route path="/sessions/:id/:tab?">{({ id, tab }) => <SessionPage key={id} id={id} tab={tab} />}</Route>
    <Route path="/approvals" component={ApprovalsPage} />
    <Route path="/sandboxes" component={SandboxesPage} />
    <Route path="/sandboxes/:id/:tab?">{({ id, tab }) => <SandboxPage key={id} id={id} tab={tab} />}</Route>
    <Route path="/mail">
      <MailPage isSent={false} />
    </Route>
    <Route path="/mail/sent">
      <MailPage isSent />
    </Route>
    <Route path="/mail/:id">{({ id }) => <ThreadPage key={id} id={id} />}</Route>
    <Route path="/templates" component={TemplatesPage} />
    <Route path="/templates/builds/:id">{({ id }) => <BuildPage id={id} />}</Route>
    <Route path="/trust/:tab?">{({ tab }) => <TrustPage tab={tab} />}</Route>
    <Route path="/settings/:tab?">{({ tab }) => <SettingsPage tab={tab} />}</Route>
    <Route path="/more" component={MorePage} />
    <Route>
      <Page title="Not found">
        <Body>
          <Empty
            icon={Compass}
            title="Nothing is at this address"
            action={
              <Link href="/ghosts" className="button">
                Go to your ghosts
              </Link>
            }
          />
        </Body>
      </Page>
    </Route>
  </Switch>
)

const MorePage = (): ReactNode => (
  <Page title="More">
    <Body>
      <ul className="list">
        {usePlaces()
          .slice(IN_THE_BAR)
          .map(({ href, text, icon: Icon, count = 0 }) => (
            <Item key={href} href={href} title={text} lead={<Icon />}>
              <Count of={count} what="new" />
            </Item>
          ))}
      </ul>
    </Body>
  </Page>
)
