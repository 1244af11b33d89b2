description: A JDK and Maven, with downloads from the mirrors that this host's Maven uses.

packages: [default-jdk-headless, maven]
registry: maven

files:
  - path: ~/.m2/settings.xml
    content: ${registry}

env:
  JAVA_HOME: /usr/lib/jvm/default-java

keep: [~/.m2/repository]
