<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Lists the peer's libraries. The benchmark copies them with Maven and compiles with javac. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>fraudscore</groupId>
  <artifactId>streams-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-streams</artifactId>
      <version>4.4.0</version>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>3.3.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.20</version>
    </dependency>
  </dependencies>
</project>
