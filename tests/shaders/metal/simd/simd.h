// naga includes this, and uses nothing of it.
